//! A definition in Graphviz's DOT language.

use std::fmt;

use super::model::{Op, Role, View, referred_axis};
use super::subgraph::Subgraph;
use super::text::{Escaped, Excerpt, Name};

/// Graphviz refuses a string of over 16,384 bytes and a very wide node, and a byte may take five to write.
const MAX_HEADING_SIZE: usize = 1024;

pub struct Dot<'a>(pub &'a Subgraph);

/// A name as the first line of a label. Graphviz reads HTML entities there, as well as backslashes.
fn heading(name: &Name) -> impl fmt::Display {
    let text = Escaped {
        text: Excerpt::<MAX_HEADING_SIZE>::new(name.bytes()),
        replacements: &[('"', "\\\""), ('\\', "\\\\"), ('&', "&amp;")],
    };
    fmt::from_fn(
        move |formatter| if name.bytes().is_empty() { Ok(()) } else { write!(formatter, "{text}\\n") },
    )
}

fn number_or_dim(value: i64) -> impl fmt::Display {
    fmt::from_fn(move |formatter| match referred_axis(value) {
        Some(axis) => write!(formatter, "dim {axis}"),
        None => write!(formatter, "{value}"),
    })
}

fn write_arguments(formatter: &mut fmt::Formatter, op: &Op) -> fmt::Result {
    match op {
        Op::View(View::Reshape(dims) | View::Expand(dims) | View::Permute(dims)) => {
            formatter.write_str(" [")?;
            for (position, &dim) in dims.iter().enumerate() {
                write!(formatter, "{}{}", if position == 0 { "" } else { ", " }, number_or_dim(dim))?;
            }
            formatter.write_str("]")
        }
        Op::View(View::Slice { axis, start, end, step }) => {
            write!(formatter, " {}:{}:{step} of axis {axis}", number_or_dim(*start), number_or_dim(*end))
        }
        Op::Concatenate { axis } => write!(formatter, " along axis {axis}"),
        _ => Ok(()),
    }
}

impl fmt::Display for Dot<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let graph = &self.0.graph;
        writeln!(formatter, "digraph tensorcore {{\n  node [fontname=\"sans-serif\", style=filled];")?;
        for (id, value) in graph.values.iter().enumerate() {
            let (role, color) = match value.role {
                Role::Internal => ("value", "white"),
                Role::Input(_) => ("input", "palegreen"),
                Role::Output(_) => ("output", "lightsalmon"),
                Role::Constant(_) => ("constant", "gray90"),
            };
            write!(formatter, "  v{id} [label=\"{}{role} {id}: {}", heading(&value.name), value.datatype)?;
            if let Role::Constant(constant) = &value.role {
                write!(formatter, " {}", constant.layout.shape())?;
            }
            writeln!(formatter, "\", fillcolor={color}];")?;
        }
        for (number, node) in graph.nodes.iter().enumerate() {
            write!(
                formatter,
                "  n{number} [label=\"{}node {number}: {}",
                heading(&node.title.name),
                node.title.kind
            )?;
            write_arguments(formatter, &node.op)?;
            writeln!(formatter, "\", shape=box, fillcolor=lightblue];")?;
            let (inputs, read) = (graph.inputs(node), graph.read_inputs(node));
            for (position, input) in read.iter().enumerate() {
                write!(formatter, "  v{input} -> n{number}")?;
                if read.len() > 1 {
                    writeln!(formatter, " [label={position}];")
                } else {
                    writeln!(formatter, ";")
                }?;
            }
            for input in inputs[read.len()..].iter().filter(|input| !read.contains(input)) {
                writeln!(formatter, "  v{input} -> n{number} [label=shape, style=dashed];")?;
            }
            for output in graph.outputs(node) {
                writeln!(formatter, "  n{number} -> v{output};")?;
            }
        }
        writeln!(formatter, "}}")
    }
}
