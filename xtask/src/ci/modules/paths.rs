//! Finds the paths that a piece of Rust names. Attributes, and so docs, are not looked at, and nor
//! is code that is built only for tests.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, UseTree};

/// Such as `["crate", "pool", "Key"]`.
pub(crate) type Path = Vec<String>;

/// One leaf of a `use`.
pub(super) struct Import {
    /// The name that it gets, or `None` for a `*`.
    pub(super) name: Option<String>,
    pub(super) path: Path,
}

pub(super) fn imports(tree: &UseTree, prefix: &[String]) -> Vec<Import> {
    let longer = |last: &syn::Ident| {
        let last = (last != "self" || prefix.is_empty()).then(|| last.to_string());
        Vec::from_iter(prefix.iter().cloned().chain(last))
    };
    match tree {
        UseTree::Path(it) => imports(&it.tree, &longer(&it.ident)),
        UseTree::Group(it) => it.items.iter().flat_map(|tree| imports(tree, prefix)).collect(),
        UseTree::Glob(_) => vec![Import { name: None, path: prefix.to_vec() }],
        UseTree::Name(it) => {
            vec![Import { name: longer(&it.ident).pop(), path: longer(&it.ident) }]
        }
        UseTree::Rename(it) => {
            vec![Import { name: Some(it.rename.to_string()), path: longer(&it.ident) }]
        }
    }
}

/// Whether one of the attributes is a `cfg` that holds only in tests.
pub(super) fn is_for_tests(attributes: &[Attribute]) -> bool {
    let lists = attributes.iter().filter_map(|it| it.meta.require_list().ok());
    lists.filter(|list| list.path.is_ident("cfg")).any(|list| needs_test(list.tokens.clone()))
}

/// Whether a condition of a `cfg` is `test`, or an `all` that has it.
pub(super) fn needs_test(condition: TokenStream) -> bool {
    let tokens = Vec::from_iter(condition);
    tokens.split(|token| is_punct(token, ',')).any(|part| match part {
        [TokenTree::Ident(name)] => name == "test",
        [TokenTree::Ident(name), TokenTree::Group(all)] => {
            name == "all" && needs_test(all.stream())
        }
        _ => false,
    })
}

/// Every path in `item`, and in the items and macros inside it.
pub(super) fn in_item(item: &syn::Item) -> Vec<Path> {
    let mut found = Found(Vec::new());
    found.visit_item(item);
    found.0
}

struct Found(Vec<Path>);

/// Visits each of these kinds of node unless it is for tests.
macro_rules! outside_tests {
    ($($visit:ident($node:ident))*) => {$(
        fn $visit(&mut self, node: &syn::$node) {
            if !is_for_tests(&node.attrs) {
                visit::$visit(self, node);
            }
        }
    )*};
}

impl Visit<'_> for Found {
    outside_tests! {
        visit_item_const(ItemConst) visit_item_enum(ItemEnum) visit_item_fn(ItemFn)
        visit_item_impl(ItemImpl) visit_item_macro(ItemMacro) visit_item_static(ItemStatic)
        visit_item_struct(ItemStruct) visit_item_trait(ItemTrait) visit_item_type(ItemType)
        visit_impl_item_const(ImplItemConst) visit_impl_item_fn(ImplItemFn)
        visit_trait_item_fn(TraitItemFn) visit_field(Field) visit_field_value(FieldValue)
        visit_variant(Variant) visit_arm(Arm) visit_local(Local) visit_stmt_macro(StmtMacro)
        visit_expr_block(ExprBlock) visit_expr_call(ExprCall) visit_expr_if(ExprIf)
        visit_expr_method_call(ExprMethodCall)
    }

    fn visit_attribute(&mut self, _: &Attribute) {}

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        if !is_for_tests(&item.attrs) {
            self.0.extend(imports(&item.tree, &[]).into_iter().map(|import| import.path));
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.leading_colon.is_none() {
            self.0.push(path.segments.iter().map(|it| it.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        in_tokens(call.tokens.clone(), &[], &mut self.0);
    }
}

/// A macro's tokens need not be Rust, so this takes any names that `::` joins for a path. `prefix`
/// is what stood before the braces of a `use`.
fn in_tokens(tokens: TokenStream, prefix: &[String], found: &mut Vec<Path>) {
    let (mut path, mut colons) = (Path::new(), 0);
    for token in tokens {
        if is_punct(&token, ':') {
            colons += 1;
            continue;
        }
        let goes_on = std::mem::take(&mut colons) == 2 && !path.is_empty();
        if !goes_on && path.len() > 1 {
            found.push(path.clone());
        }
        if !goes_on {
            path.clear();
        }
        match token {
            TokenTree::Ident(name) if goes_on => path.push(name.to_string()),
            TokenTree::Ident(name) => path = [prefix, &[name.to_string()]].concat(),
            TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => {
                in_tokens(group.stream(), &path, found);
            }
            TokenTree::Group(group) => in_tokens(group.stream(), &[], found),
            _ => {}
        }
    }
    found.extend((path.len() > 1).then_some(path));
}

pub(super) fn is_punct(token: &TokenTree, mark: char) -> bool {
    matches!(token, TokenTree::Punct(it) if it.as_char() == mark)
}
