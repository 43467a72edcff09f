//! Throughput as an SVG bar chart, with a panel and a scale for each kind of work.

use crate::runs::Figures;

const WIDTH: f64 = 760.0;
const BARS_FROM: f64 = 250.0;
const LONGEST_BAR: f64 = 440.0;
const LINE: f64 = 22.0;

pub fn draw(rows: &[Figures]) -> String {
    let (mut shapes, mut y) = (Vec::new(), 0.0);
    for panel in rows.chunk_by(|one, next| one.work == next.work) {
        y += LINE * 1.5;
        shapes.push(format!(
            r#"<text x="16" y="{y}" font-weight="bold">{}, a second</text>"#,
            panel[0].work
        ));
        let rates = panel.iter().map(|row| row.median.per_second);
        let fastest = rates.fold(0.0, f64::max);
        for row in panel {
            y += LINE;
            let (system, rate) = (&row.system, row.median.per_second);
            let length = (rate / fastest * LONGEST_BAR).round();
            let ours = system.starts_with("Fencepost");
            let colour = if ours { "#0b6bcb" } else { "#a3adb8" };
            shapes.push(format!(
                r#"<text x="{}" y="{y}" text-anchor="end">{system}</text><rect x="{BARS_FROM}" y="{}" width="{length}" height="16" fill="{colour}"/><text x="{}" y="{y}">{rate:.0}</text>"#,
                BARS_FROM - 10.0,
                y - 12.0,
                BARS_FROM + length + 6.0,
            ));
        }
    }
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{}" font-family="sans-serif" font-size="13" fill="#1f2328">
<rect width="100%" height="100%" fill="#fff"/>
{}
</svg>
"##,
        y + LINE,
        shapes.join("\n")
    )
}
