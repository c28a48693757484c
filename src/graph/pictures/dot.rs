//! A definition in Graphviz's DOT language.

use std::fmt;

use crate::graph::define::Subgraph;
use crate::graph::define::dims::Expression;
use crate::graph::model::{Graph, Role, widened};
use crate::graph::op::{Op, View};
use crate::graph::text::{Escaped, Name, excerpt};

/// Graphviz refuses a string of over 16,384 bytes and a very wide node, and a byte may take five to write.
const MAX_HEADING_SIZE: usize = 1024;

pub struct Dot<'a>(pub &'a Subgraph);

/// A name as the first line of a label. Graphviz reads HTML entities there, as well as backslashes.
fn heading(name: &Name) -> impl fmt::Display {
    let text = Escaped {
        text: excerpt(name.bytes(), MAX_HEADING_SIZE),
        replacements: &[('"', "\\\""), ('\\', "\\\\"), ('&', "&amp;")],
    };
    fmt::from_fn(
        move |formatter| if name.bytes().is_empty() { Ok(()) } else { write!(formatter, "{text}\\n") },
    )
}

fn write_arguments(formatter: &mut fmt::Formatter, graph: &Graph, op: &Op) -> fmt::Result {
    let Op::View(view, terms) = op else { return Ok(()) };
    match (view, &graph.terms[widened(terms)]) {
        (View::Slice, [axis, start, end, step]) => write!(formatter, " {start}:{end}:{step} of axis {axis}"),
        (_, terms) => {
            formatter.write_str(" [")?;
            for (position, term) in terms.iter().enumerate() {
                write!(formatter, "{}{term}", if position == 0 { "" } else { ", " })?;
            }
            formatter.write_str("]")
        }
    }
}

fn write_expression(formatter: &mut fmt::Formatter, number: usize, expression: &Expression) -> fmt::Result {
    write!(formatter, "  e{number} [label=\"e{number}: ")?;
    match expression {
        Expression::Integer(value) => write!(formatter, "integer {value}"),
        Expression::Binary { op, operands: [a, b], .. } => {
            write!(formatter, "{}({a}, {b})", <&str>::from(*op))
        }
    }?;
    writeln!(formatter, "\", shape=note, fillcolor=lightyellow];")?;
    if let Some(like) = expression.like() {
        writeln!(formatter, "  v{like} -> e{number} [label=shape, style=dashed];")?;
    }
    Ok(())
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
            if let Some(constant) = graph.constant(value) {
                write!(formatter, " {}", constant.layout.shape())?;
            }
            writeln!(formatter, "\", fillcolor={color}];")?;
            if let Some(old) = value.replaces {
                writeln!(formatter, "  v{id} -> v{old} [label=state, style=dotted, constraint=false];")?;
            }
        }
        for (number, expression) in graph.expressions.iter().enumerate() {
            write_expression(formatter, number, expression)?;
        }
        for (number, node) in graph.nodes.iter().enumerate() {
            write!(
                formatter,
                "  n{number} [label=\"{}node {number}: {}",
                heading(&node.title.name),
                node.title.kind
            )?;
            write_arguments(formatter, graph, &node.op)?;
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
