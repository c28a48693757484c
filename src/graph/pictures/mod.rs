//! Drawings of a definition and of a workspace.

pub mod dot;
pub mod svg;
