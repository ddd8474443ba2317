//! How an update differs from what it may be, for the messages that show it.

use keelson_object::json;
use keelson_object::view::View;

const CONTEXT_LINES: usize = 3;

/// A unified diff, in one hunk, between two values as messages show them.
pub fn difference<'a, 'b>(old: impl View<'a>, new: impl View<'b>) -> String {
    let (old, new) = (lines(&json::to_message(old.as_value())), lines(&json::to_message(new.as_value())));
    let head = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
    let tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(|(a, b)| a == b).count();
    let (start, after) = (head.saturating_sub(CONTEXT_LINES), tail.min(CONTEXT_LINES));
    let (old_end, new_end) = (old.len() - tail, new.len() - tail);
    let mut text = format!("@@ -{0},{1} +{0},{2} @@\n", start + 1, old_end + after - start, new_end + after - start);
    let parts = [
        (' ', &old[start..head]),
        ('-', &old[head..old_end]),
        ('+', &new[head..new_end]),
        (' ', &old[old_end..old_end + after]),
    ];
    for (mark, lines) in parts {
        lines.iter().for_each(|line| text += &format!("{mark}{line}\n"));
    }
    text
}

/// Compact JSON, indented by one space a level.
fn lines(compact: &str) -> Vec<String> {
    let (mut lines, mut line, mut depth) = (Vec::new(), String::new(), 0);
    let (mut in_string, mut escaped) = (false, false);
    let mut chars = compact.chars().peekable();
    while let Some(c) = chars.next() {
        if !in_string && matches!(c, '}' | ']') && !line.ends_with(['{', '[']) {
            depth -= 1;
            lines.push(std::mem::replace(&mut line, " ".repeat(depth)));
        }
        line.push(c);
        match c {
            _ if escaped => escaped = false,
            '\\' => escaped = true,
            '"' => in_string = !in_string,
            _ if in_string => {}
            ':' => line.push(' '),
            '{' | '[' | ',' if !matches!(chars.peek(), Some('}' | ']')) => {
                depth += usize::from(c != ',');
                lines.push(std::mem::replace(&mut line, " ".repeat(depth)));
            }
            _ => {}
        }
    }
    lines.push(line);
    lines
}

#[cfg(test)]
mod tests {
    use keelson_object::value;
    use keelson_object::view::{Node, View};

    #[test]
    fn a_changed_line_is_shown_among_its_neighbours() {
        let (old, new) = (value!({"a": [], "b": ["x,{"]}), value!({"a": [], "b": ["y"]}));
        let expected = "@@ -1,6 +1,6 @@\n {\n  \"a\": [],\n  \"b\": [\n-  \"x,{\"\n+  \"y\"\n  ]\n }\n";
        assert_eq!(super::difference(Node::of(&old), Node::of(&new)), expected);
    }
}
