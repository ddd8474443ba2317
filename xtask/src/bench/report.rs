//! The figures as a Markdown table and as a chart.

use std::fmt::Write;

use super::workloads::Figure;

/// The reference's figure, and keelson's.
type Row = (Figure, Figure);

fn shown(figure: &Figure) -> String {
    format!("{:.*} {}", usize::from(figure.value < 100.0), figure.value, figure.unit)
}

pub fn table(rows: &[Row]) -> String {
    let mut table = "| Workload | kube-apiserver | keelson | Ratio |\n|---|---|---|---|\n".to_owned();
    for (theirs, ours) in rows {
        let _ = writeln!(
            table,
            "| {} | {} | {} | {:.3} |",
            ours.name,
            shown(theirs),
            shown(ours),
            ours.value / theirs.value
        );
    }
    table
}

/// For each row, keelson's share of a bar that stands for the reference.
pub fn chart(rows: &[Row]) -> String {
    const LEFT: f64 = 250.0;
    const WIDTH: f64 = 450.0;
    let height = 44 + rows.len() * 24;
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 720 {height}' font-family='sans-serif' font-size='13'>\n\
         <rect width='720' height='{height}' fill='white'/>\n\
         <text x='{LEFT}' y='20'>keelson (blue) as a share of kube-apiserver with etcd (grey)</text>\n"
    );
    for (at, (theirs, ours)) in rows.iter().enumerate() {
        let (top, ratio) = (34 + at * 24, ours.value / theirs.value);
        let (baseline, length) = (top + 13, WIDTH * ratio.min(1.0));
        let _ = writeln!(
            svg,
            "<text x='{}' y='{baseline}' text-anchor='end'>{}</text>\
             <rect x='{LEFT}' y='{top}' width='{WIDTH}' height='17' fill='#e2e2e2'/>\
             <rect x='{LEFT}' y='{top}' width='{length:.1}' height='17' fill='#1f62b5'/>\
             <text x='{:.1}' y='{baseline}'>{:.1}%</text>",
            LEFT - 8.0,
            ours.name,
            LEFT + length + 5.0,
            ratio * 100.0
        );
    }
    svg + "</svg>\n"
}
