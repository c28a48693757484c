//! A memory plan as an SVG picture of offset against time.

use std::fmt;

use crate::graph::model::{Graph, Origin, Value};
use crate::graph::setup::memory::{Plan, Slot};
use crate::graph::text::{Escaped, Printable};

// The plot's edges, in pixels.
const LEFT: f64 = 80.0;
const TOP: f64 = 56.0;
const WIDTH: f64 = 1100.0;
const HEIGHT: f64 = 480.0;
const FONT_SIZE: f64 = 11.0;
/// Wide enough for nearly any Latin text.
const CHARACTER_WIDTH: f64 = 0.62 * FONT_SIZE;
const MAX_TICKS: usize = 8;

#[derive(Clone, Copy)]
struct Style {
    legend: &'static str,
    color: &'static str,
}

const VALUE: Style = Style { legend: "value", color: "#8fb8de" };
const IN_PLACE: Style = Style { legend: "value, in place", color: "#9fd3a8" };
const PARAMS: Style = Style { legend: "quantization params", color: "#d4b1e0" };
const SCRATCH: Style = Style { legend: "scratch", color: "#f3c677" };

pub struct Picture<'a> {
    pub graph: &'a Graph,
    pub plan: &'a Plan,
}

fn xml(text: impl fmt::Display) -> impl fmt::Display {
    Escaped {
        text,
        replacements: &[('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&quot;"), ('\'', "&#39;")],
    }
}

/// In the largest unit that divides it.
fn bytes(size: usize) -> impl fmt::Display {
    let units = ["B", "KiB", "MiB", "GiB", "TiB"];
    let power = if size == 0 { 0 } else { (size.trailing_zeros() as usize / 10).min(units.len() - 1) };
    fmt::from_fn(move |formatter| write!(formatter, "{} {}", size >> (10 * power), units[power]))
}

impl Picture<'_> {
    fn x(&self, time: f64) -> f64 {
        LEFT + WIDTH * time / self.graph.nodes.len().max(1) as f64
    }

    fn y(&self, offset: usize) -> f64 {
        TOP + HEIGHT * (1.0 - offset as f64 / self.plan.size.max(1) as f64)
    }

    fn write_legend(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Plan { size, lower_bound, .. } = self.plan;
        writeln!(
            formatter,
            r#"<text x="{LEFT}" y="22" font-size="14">Workspace of {size} bytes; lower bound {lower_bound} (dashed)</text>"#
        )?;
        let mut x = LEFT;
        for Style { legend, color } in [VALUE, IN_PLACE, PARAMS, SCRATCH] {
            writeln!(formatter, r#"<path d="M{x:.0} 33h12v12h-12z" fill="{color}"/>"#)?;
            writeln!(formatter, r#"<text x="{:.0}" y="43">{legend}</text>"#, x + 16.0)?;
            x += 32.0 + CHARACTER_WIDTH * legend.len() as f64;
        }
        Ok(())
    }

    fn write_axes(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let ticks = |end: usize| (0..=end).step_by(end.div_ceil(MAX_TICKS).next_power_of_two());
        let bottom = TOP + HEIGHT;
        for offset in ticks(self.plan.size) {
            let y = self.y(offset);
            writeln!(formatter, r##"<path d="M{} {y:.1}h{}" stroke="#ddd"/>"##, LEFT - 4.0, WIDTH + 4.0)?;
            writeln!(
                formatter,
                r#"<text x="{}" y="{:.1}" text-anchor="end">{}</text>"#,
                LEFT - 8.0,
                y + 4.0,
                bytes(offset)
            )?;
        }
        for time in ticks(self.graph.nodes.len()) {
            let x = self.x(time as f64);
            writeln!(formatter, r##"<path d="M{x:.1} {bottom}v4" stroke="#555"/>"##)?;
            writeln!(
                formatter,
                r#"<text x="{x:.1}" y="{}" text-anchor="middle">{time}</text>"#,
                bottom + 17.0
            )?;
        }
        writeln!(formatter, r##"<path d="M{LEFT} {TOP}V{bottom}h{WIDTH}" fill="none" stroke="#555"/>"##)?;
        writeln!(
            formatter,
            r#"<text x="{}" y="{}" text-anchor="middle">step</text>"#,
            LEFT + WIDTH / 2.0,
            bottom + 34.0
        )
    }

    /// The box of a value whose bytes the next one takes over ends where that one's begins: mid-step.
    fn write_value(&self, formatter: &mut fmt::Formatter, value: &Value, slot: &Slot) -> fmt::Result {
        let Slot { offset, capacity, first_use, last_use, is_in_place, is_taken_over, .. } = *slot;
        let style = match value.origin {
            Origin::Scratch(_) => SCRATCH,
            Origin::Params(_) => PARAMS,
            _ if is_in_place => IN_PLACE,
            _ => VALUE,
        };
        let half_if = |condition| if condition { 0.5 } else { 0.0 };
        let (x, y) = (self.x(f64::from(first_use) + half_if(is_in_place)), self.y(offset + capacity));
        let (width, height) =
            (self.x(f64::from(last_use) + 1.0 - half_if(is_taken_over)) - x, self.y(offset) - y);
        writeln!(
            formatter,
            r##"<rect x="{x:.2}" y="{y:.2}" width="{width:.2}" height="{height:.2}" fill="{}" stroke="#345" stroke-width=".4"><title>{}: {capacity} bytes at {offset}, steps {first_use} to {last_use}</title></rect>"##,
            style.color,
            xml(value.label()),
        )?;

        // The name goes along whichever side has room for it.
        let name = Printable(value.name.bytes());
        let length = CHARACTER_WIDTH * name.width() as f64;
        let fits = |along: f64, across: f64| length > 0.0 && length + 4.0 <= along && FONT_SIZE <= across;
        let Some(angle) = fits(width, height).then_some(0).or(fits(height, width).then_some(-90)) else {
            return Ok(());
        };
        writeln!(
            formatter,
            r#"<text transform="translate({:.1} {:.1}) rotate({angle})" y="4" text-anchor="middle" pointer-events="none">{}</text>"#,
            x + width / 2.0,
            y + height / 2.0,
            xml(name),
        )
    }
}

impl fmt::Display for Picture<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (width, height) = (LEFT + WIDTH + 20.0, TOP + HEIGHT + 44.0);
        writeln!(
            formatter,
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="{FONT_SIZE}">"#
        )?;
        writeln!(formatter, r#"<path d="M0 0H{width}V{height}H0z" fill="white"/>"#)?;
        self.write_legend(formatter)?;
        self.write_axes(formatter)?;
        for (value, slot) in
            self.graph.values.iter().zip(&self.plan.slots).filter(|(_, slot)| slot.capacity > 0)
        {
            self.write_value(formatter, value, slot)?;
        }
        let bound = self.y(self.plan.lower_bound);
        writeln!(
            formatter,
            r##"<path d="M{LEFT} {bound:.1}h{WIDTH}" stroke="#c33" stroke-dasharray="6 4"/>"##
        )?;
        writeln!(formatter, "</svg>")
    }
}
