//! What every arena must do, on every backing.
//!
//! To add an arena type, name it in `every_arena!` and give it a driver in `drivers`.

mod blocks;
mod drivers;
mod every;
mod model;
mod user_code;
