//! The exported functions. The header lists them in the order of these modules.

mod lifecycle;
mod loading;
mod objects;
mod output;
mod stop_all;
mod world;
