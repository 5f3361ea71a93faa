//! Tests through the public API and the command. They are one program, so that they link once.

mod support;

mod acoustics;
mod attention;
mod banks;
mod bindings;
mod command;
mod diagnostics;
mod docs;
mod doors;
mod ears;
mod engine;
mod expressions;
mod files;
mod game;
mod hearing;
mod known;
mod language;
mod levels;
mod library;
mod live;
mod location;
mod midi;
mod mix;
mod music;
mod patches;
mod propagation;
mod recipes;
mod recognition;
mod reload;
mod sounds;
mod tables;
mod units;
mod voices;
mod wave;
