//! Prints `keel.h`: what cbindgen makes of the library's source, and then the inline functions.

use std::error::Error;
use std::path::Path;
use std::{fs, io};

fn main() -> Result<(), Box<dyn Error>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut config = cbindgen::Config::from_file(folder.join("cbindgen.toml"))?;
    config.trailer = Some(fs::read_to_string(folder.join("inline.h"))?.trim_end().to_owned());
    let builder = cbindgen::Builder::new().with_config(config);
    builder.with_src(folder.join("../src/lib.rs")).generate()?.write(io::stdout());
    Ok(())
}
