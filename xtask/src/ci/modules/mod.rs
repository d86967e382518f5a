//! A crate's modules, on every platform and with every feature at once, and where a path leads.

mod paths;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{self, PathBuf};

use anyhow::{Context, Result};
use proc_macro2::{Delimiter, TokenStream, TokenTree};
use syn::{Attribute, Item, ItemMod};
use xshell::Shell;

pub(crate) use paths::Path;
use paths::{Import, is_for_tests, is_punct};

/// By their paths from the crate's root, whose own path is empty.
#[derive(Default)]
pub(crate) struct Modules(BTreeMap<Path, Module>);

#[derive(Default)]
pub(crate) struct Module {
    pub(crate) file: PathBuf,
    /// Every path that its code and its imports name.
    pub(crate) named: BTreeSet<Path>,
    /// The names of its items.
    defined: BTreeSet<String>,
    imports: Vec<Import>,
}

/// Where the items that are being read stand.
struct Place<'a> {
    module: Path,
    file: &'a path::Path,
    /// Where the files of the module's children are.
    folder: PathBuf,
}

/// What a path stands for.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Target {
    Module(Path),
    /// An item of this module, or of another crate that this module passes on.
    ItemOf(Path),
}

/// The names that are being looked up, each with its module. Imports may lead in a circle.
type Trail = Vec<(Path, String)>;

impl Modules {
    pub(crate) fn read(sh: &Shell, root: &path::Path) -> Result<Self> {
        let mut modules = Self::default();
        let folder = root.with_file_name("");
        modules.add_file(sh, &Place { module: Path::new(), file: root, folder })?;
        Ok(modules)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&Path, &Module)> {
        self.0.iter()
    }

    /// The modules that define what `path` names in the module `from`. There are several if that
    /// depends on the platform, and none if it is not of this crate.
    pub(crate) fn definers(&self, from: &Path, path: &[String]) -> BTreeSet<Path> {
        let targets = self.resolve(from, path, &mut Trail::new()).into_iter();
        let definers = targets.filter_map(|target| match target {
            // One word that is also a module's name is a variable.
            Target::Module(_) if path.len() == 1 => None,
            Target::Module(module) | Target::ItemOf(module) => Some(module),
        });
        definers.collect()
    }

    fn resolve(&self, from: &Path, path: &[String], trail: &mut Trail) -> BTreeSet<Target> {
        let mut targets = BTreeSet::from([Target::Module(from.clone())]);
        for (position, name) in path.iter().enumerate() {
            for target in std::mem::take(&mut targets) {
                let Target::Module(module) = target else {
                    targets.insert(target);
                    continue;
                };
                let found = self.look_up(&module, name, trail);
                // A macro may have defined it. But an unknown first name is another crate's.
                targets
                    .extend((found.is_empty() && position > 0).then_some(Target::ItemOf(module)));
                targets.extend(found);
            }
        }
        targets
    }

    fn look_up(&self, module: &Path, name: &str, trail: &mut Trail) -> Vec<Target> {
        let child = [module, &[name.to_owned()][..]].concat();
        let (own, step) = (&self.0[module], (module.clone(), name.to_owned()));
        match name {
            "crate" => return vec![Target::Module(Path::new())],
            "self" => return vec![Target::Module(module.clone())],
            "super" => return vec![Target::Module(module[..module.len().max(1) - 1].to_vec())],
            _ if self.0.contains_key(&child) => return vec![Target::Module(child)],
            _ if own.defined.contains(name) => return vec![Target::ItemOf(module.clone())],
            _ if trail.contains(&step) => return Vec::new(),
            _ => trail.push(step),
        }
        let mut found = Vec::new();
        for import in own.imports.iter().filter(|it| it.name.as_deref() == Some(name)) {
            let targets = self.resolve(module, &import.path, trail);
            found.extend(targets.is_empty().then(|| Target::ItemOf(module.clone())));
            found.extend(targets);
        }
        let is_named = !found.is_empty();
        for glob in own.imports.iter().filter(|it| it.name.is_none() && !is_named) {
            for target in self.resolve(module, &glob.path, trail) {
                if let Target::Module(source) = target {
                    found.extend(self.look_up(&source, name, trail));
                }
            }
        }
        trail.pop();
        found
    }

    fn add_file(&mut self, sh: &Shell, place: &Place<'_>) -> Result<()> {
        let file = syn::parse_file(&sh.read_file(place.file)?)
            .with_context(|| format!("cannot parse {}", place.file.display()))?;
        let items = if is_for_tests(&file.attrs) { &[][..] } else { &file.items };
        self.add_items(sh, place, items)
    }

    fn add_items(&mut self, sh: &Shell, place: &Place<'_>, items: &[Item]) -> Result<()> {
        self.0.entry(place.module.clone()).or_default().file = place.file.to_owned();
        for item in items {
            let module = self.0.entry(place.module.clone()).or_default();
            match item {
                Item::Mod(child) => self.add_child(sh, place, child)?,
                Item::Macro(call) if is_cfg_select(&call.mac) && !is_for_tests(&call.attrs) => {
                    for arm in arms(call.mac.tokens.clone()) {
                        self.add_items(sh, place, &syn::parse2::<syn::File>(arm)?.items)?;
                    }
                }
                _ => {
                    if let Item::Use(it) = item
                        && !is_for_tests(&it.attrs)
                    {
                        module.imports.extend(paths::imports(&it.tree, &[]));
                    }
                    module.defined.extend(name_of(item).map(ToString::to_string));
                    module.named.extend(paths::in_item(item));
                }
            }
        }
        Ok(())
    }

    fn add_child(&mut self, sh: &Shell, parent: &Place<'_>, child: &ItemMod) -> Result<()> {
        if is_for_tests(&child.attrs) {
            return Ok(());
        }
        let name = child.ident.to_string();
        let folder = parent.folder.join(&name);
        let module = [&parent.module, &[name][..]].concat();
        if let Some((_, items)) = &child.content {
            return self.add_items(sh, &Place { module, file: parent.file, folder }, items);
        }
        if let Some(path) = child.attrs.iter().find_map(given_path) {
            let file = &parent.file.with_file_name(path);
            return self.add_file(sh, &Place { module, file, folder: file.with_file_name("") });
        }
        let beside = folder.with_extension("rs");
        let file = &if sh.path_exists(&beside) { beside } else { folder.join("mod.rs") };
        self.add_file(sh, &Place { module, file, folder })
    }
}

fn given_path(attribute: &Attribute) -> Option<String> {
    let pair = attribute.meta.require_name_value().ok().filter(|it| it.path.is_ident("path"))?;
    let syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(path), .. }) = &pair.value else {
        return None;
    };
    Some(path.value())
}

fn name_of(item: &Item) -> Option<&syn::Ident> {
    match item {
        Item::Const(it) => Some(&it.ident),
        Item::Enum(it) => Some(&it.ident),
        Item::Fn(it) => Some(&it.sig.ident),
        Item::Macro(it) => it.ident.as_ref(),
        Item::Static(it) => Some(&it.ident),
        Item::Struct(it) => Some(&it.ident),
        Item::Trait(it) => Some(&it.ident),
        Item::Type(it) => Some(&it.ident),
        Item::Union(it) => Some(&it.ident),
        _ => None,
    }
}

fn is_cfg_select(call: &syn::Macro) -> bool {
    call.path.segments.last().is_some_and(|it| it.ident == "cfg_select")
}

/// The bodies of a `cfg_select!`, but for those of tests.
fn arms(tokens: TokenStream) -> Vec<TokenStream> {
    let (mut bodies, mut head) = (Vec::new(), Vec::new());
    for token in tokens {
        match token {
            TokenTree::Group(body) if body.delimiter() == Delimiter::Brace => {
                let condition = head.drain(..).take_while(|it| !is_punct(it, '=')).collect();
                bodies.extend((!paths::needs_test(condition)).then(|| body.stream()));
            }
            _ => head.push(token),
        }
    }
    bodies
}
