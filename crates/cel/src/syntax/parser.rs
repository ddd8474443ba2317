//! A recursive-descent parser. It words syntax errors as the reference's generated parser does, and like it goes on
//! after one extra or missing token; after any other error it stops.

use super::lexer::{self, Kind, Token};
use super::macros;
use crate::issues::Issues;
use crate::tree::{Access, Expr, Op};
use crate::val::Val;
use crate::{Environment, escape};

const MAX_CHARS: usize = 100_000;
const MAX_DEPTH: usize = 250;
const OPERAND: &str = "'-', '!', 'true', 'false', 'null', NUM_FLOAT, NUM_INT, NUM_UINT, STRING, BYTES, IDENTIFIER}";

const ITEM: &str = "'-', '!', '?', 'true', 'false', 'null', NUM_FLOAT, NUM_INT, NUM_UINT, STRING, BYTES, IDENTIFIER}";

/// The tree, unless an issue was reported.
pub(crate) fn parse(source: &str, environment: &Environment, issues: &mut Issues) -> Option<Expr> {
    let size = source.chars().count();
    if size > MAX_CHARS {
        issues.report(None, format!("expression code point size exceeds limit: size: {size}, limit {MAX_CHARS}"));
        return None;
    }
    let tokens = lexer::tokens(source, issues);
    let mut parser = Parser { source, tokens, next: 0, depth: 0, environment, issues };
    let expr = parser.expr()?;
    parser.expect("<EOF>")?;
    issues.is_empty().then_some(*expr)
}

struct Parser<'a> {
    source: &'a str,
    tokens: Vec<Token<'a>>,
    next: usize,
    depth: usize,
    environment: &'a Environment,
    issues: &'a mut Issues,
}

/// Boxed, to keep the frames of the recursion small.
type Parsed = Option<Box<Expr>>;

/// The precedence and function of a binary operator.
fn operator(token: Token<'_>) -> Option<(u8, &'static str)> {
    Some(match token.text {
        "<" => (1, "_<_"),
        "<=" => (1, "_<=_"),
        ">" => (1, "_>_"),
        ">=" => (1, "_>=_"),
        "==" => (1, "_==_"),
        "!=" => (1, "_!=_"),
        "in" => (1, "@in"),
        "+" => (2, "_+_"),
        "-" => (2, "_-_"),
        "*" => (3, "_*_"),
        "/" => (3, "_/_"),
        "%" => (3, "_%_"),
        _ => return None,
    })
}

fn starts_operand(token: Token<'_>) -> bool {
    match token.kind {
        Kind::Symbol => matches!(token.text, "[" | "{" | "(" | "." | "-" | "!" | "true" | "false" | "null"),
        kind => kind != Kind::End && kind != Kind::QuotedName,
    }
}

fn starts_item(token: Token<'_>) -> bool {
    starts_operand(token) || token.is("?")
}

fn shown(text: &str) -> String {
    text.replace('\n', "\\n").replace('\r', "\\r").replace('\t', "\\t")
}

impl<'a> Parser<'a> {
    fn peek(&self, ahead: usize) -> Token<'a> {
        self.tokens[(self.next + ahead).min(self.tokens.len() - 1)]
    }

    fn take(&mut self) -> Token<'a> {
        let token = self.peek(0);
        self.next += 1;
        token
    }

    fn is_at(&self, symbol: &str) -> bool {
        self.peek(0).is(symbol)
    }

    fn eat(&mut self, symbol: &str) -> bool {
        let found = self.is_at(symbol);
        self.next += usize::from(found);
        found
    }

    fn syntax_error(&mut self, message: String) {
        self.issues.report(self.peek(0).at, format!("Syntax error: {message}"));
    }

    /// Reports the next token, and skips it if the one after it fits.
    fn unexpected(&mut self, expected: &str, next_fits: bool) -> Option<()> {
        let fault = if next_fits { "extraneous" } else { "mismatched" };
        self.syntax_error(format!("{fault} input '{}' expecting {expected}", shown(self.peek(0).text)));
        self.next += 1;
        next_fits.then_some(())
    }

    fn no_alternative(&mut self, from: usize) -> Parsed {
        let last = self.peek(0);
        let end = last.at + if last.kind == Kind::End { 0 } else { last.text.len() };
        let text = shown(&self.source[self.tokens.get(from).map_or(end, |first| first.at)..end]);
        self.syntax_error(format!("no viable alternative at input '{text}'"));
        None
    }

    fn expect(&mut self, symbol: &str) -> Option<()> {
        let found = self.peek(0);
        if found.text != symbol {
            let expected = if symbol == "<EOF>" { symbol.into() } else { format!("'{symbol}'") };
            let next_fits = self.peek(1).text == symbol;
            let could_follow = match symbol {
                ":" => starts_operand(found),
                _ => found.kind == Kind::End && self.depth == 1,
            };
            if could_follow && !next_fits {
                self.syntax_error(format!("missing {expected} at '{}'", shown(found.text)));
                return Some(());
            }
            self.unexpected(&expected, next_fits)?;
        }
        self.next += 1;
        Some(())
    }

    fn node(&mut self, op: Op, args: Vec<Expr>, at: usize) -> Parsed {
        self.bounded(Expr::new(op, args, at))
    }

    fn bounded(&mut self, expr: Expr) -> Parsed {
        if expr.height > MAX_DEPTH + 1 {
            self.issues.report(None, "max recursion depth exceeded");
            return None;
        }
        Some(Box::new(expr))
    }

    fn expr(&mut self) -> Parsed {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            self.issues.report(None, format!("expression recursion limit exceeded: {MAX_DEPTH}"));
            return None;
        }
        let condition = self.logic(true)?;
        let expr = if self.is_at("?") { self.choice(*condition) } else { Some(condition) };
        self.depth -= 1;
        expr
    }

    fn choice(&mut self, condition: Expr) -> Parsed {
        let at = self.take().at;
        let then = self.logic(true)?;
        self.expect(":")?;
        let otherwise = self.expr()?;
        self.node(Op::Choice, vec![condition, *then, *otherwise], at)
    }

    /// Terms joined by `||`, which `true` settles, or by `&&`.
    fn logic(&mut self, decisive: bool) -> Parsed {
        let first = if decisive { self.logic(false) } else { self.binary(1) }?;
        if self.is_at(if decisive { "||" } else { "&&" }) { self.terms(*first, decisive) } else { Some(first) }
    }

    fn terms(&mut self, first: Expr, decisive: bool) -> Parsed {
        let (mut terms, mut operators) = (vec![first], Vec::new());
        while self.is_at(if decisive { "||" } else { "&&" }) {
            operators.push(self.take().at);
            terms.push(*if decisive { self.logic(false) } else { self.binary(1) }?);
        }
        self.node(Op::Logic { decisive }, terms, operators[operators.len() / 2])
    }

    fn binary(&mut self, min_precedence: u8) -> Parsed {
        let mut left = self.unary()?;
        while let Some((precedence, name)) = operator(self.peek(0)).filter(|operator| operator.0 >= min_precedence) {
            let at = self.take().at;
            let right = self.binary(precedence + 1)?;
            left = self.apply(name, [Some(left), Some(right)], at)?;
        }
        Some(left)
    }

    fn apply(&mut self, name: &str, operands: [Parsed; 2], at: usize) -> Parsed {
        self.bounded(Expr::call(name, false, operands.into_iter().flatten().map(|operand| *operand).collect(), at))
    }

    fn is_signed_number(&self) -> bool {
        self.is_at("-") && matches!(self.peek(1).kind, Kind::Int | Kind::Double)
    }

    fn unary(&mut self) -> Parsed {
        if !starts_operand(self.peek(0)) {
            self.unexpected(&format!("{{'[', '{{', '(', '.', {OPERAND}"), starts_operand(self.peek(1)))?;
        }
        let (first, start) = (self.peek(0), self.next);
        if first.is("!") || (first.is("-") && !self.is_signed_number()) {
            while self.eat(first.text) {}
        }
        let is_applied = (self.next - start) % 2 == 1;
        let mut operand = self.primary()?;
        while self.is_at(".") || self.is_at("[") {
            operand = if self.is_at(".") { self.member(*operand) } else { self.index(*operand) }?;
        }
        match is_applied {
            true => self.apply(if first.is("!") { "!_" } else { "-_" }, [Some(operand), None], first.at),
            false => Some(operand),
        }
    }

    fn access(&mut self) -> Access {
        if self.eat("?") { Access::Optional } else { Access::Required }
    }

    fn member(&mut self, target: Expr) -> Parsed {
        let (start, at) = (self.next, self.take().at);
        let access = self.access();
        let name = self.peek(0);
        match name.kind {
            Kind::Name => {}
            Kind::QuotedName => self.issues.report(name.at, "unsupported syntax: '`'"),
            _ => return self.no_alternative(start),
        }
        self.next += 1;
        match access == Access::Required && self.is_at("(") {
            true => self.call(name.text, vec![target]),
            false => self.node(Op::Select(name.text.into(), access), vec![target], at),
        }
    }

    fn index(&mut self, target: Expr) -> Parsed {
        let at = self.take().at;
        if !starts_item(self.peek(0)) {
            self.unexpected(&format!("{{'[', '{{', '(', '.', {ITEM}"), starts_item(self.peek(1)))?;
        }
        let access = self.access();
        let key = self.expr()?;
        self.expect("]")?;
        self.node(Op::Index(access), vec![target, *key], at)
    }

    /// The arguments of a call. `args` holds the receiver, if there is one.
    fn call(&mut self, name: &str, mut args: Vec<Expr>) -> Parsed {
        let (at, has_receiver) = (self.take().at, !args.is_empty());
        if !self.is_at(")") && !starts_operand(self.peek(0)) {
            let next_fits = starts_operand(self.peek(1)) || self.peek(1).is(")");
            self.unexpected(&format!("{{'[', '{{', '(', ')', '.', {OPERAND}"), next_fits)?;
        }
        let mut more = !self.is_at(")");
        while more {
            args.push(*self.expr()?);
            more = self.eat(",");
        }
        self.expect(")")?;
        self.expand(name, has_receiver, args, at)
    }

    fn expand(&mut self, name: &str, has_receiver: bool, args: Vec<Expr>, at: usize) -> Parsed {
        match macros::expand(self.environment, name, has_receiver, args, at) {
            Ok(expr) => self.bounded(expr),
            Err((at, message)) => self.invalid(at, &message),
        }
    }

    /// Reports a well-formed but invalid piece, and stands in for it.
    fn invalid(&mut self, at: usize, message: &str) -> Parsed {
        self.issues.report(at, message);
        self.node(Op::Literal(Val::Null), Vec::new(), at)
    }

    fn primary(&mut self) -> Parsed {
        let token = self.peek(0);
        match token.text {
            "(" => {
                self.next += 1;
                let inner = self.expr()?;
                self.expect(")").map(|()| inner)
            }
            "[" => self.list(),
            "{" => self.entries(None),
            _ if token.is(".") || token.kind == Kind::Name => self.name(),
            _ => self.literal(),
        }
    }

    fn name(&mut self) -> Parsed {
        let start = self.next;
        self.eat(".");
        let name = self.peek(0);
        if name.kind != Kind::Name {
            return self.no_alternative(start);
        }
        let mut length = 1;
        while self.peek(length).is(".") && self.peek(length + 1).kind == Kind::Name {
            length += 2;
        }
        if self.peek(length).is("{") {
            let name: String = (0..length).map(|_| self.take().text).collect();
            return self.entries(Some(&name));
        }
        self.next += 1;
        if escape::is_reserved(name.text) {
            self.issues.report(name.at, format!("reserved identifier: {}", name.text));
        }
        if self.is_at("(") {
            return self.call(name.text, Vec::new());
        }
        self.node(Op::Name(name.text.into()), Vec::new(), name.at)
    }

    /// Whether another item follows in a list or a map, which may end with a comma.
    fn has_item(&mut self, close: &str, is_first: bool) -> Option<bool> {
        if is_first && !starts_item(self.peek(0)) && !self.is_at(",") && !self.is_at(close) {
            let brackets = if close == "]" { "'[', ']', '{'" } else { "'[', '{', '}'" };
            let expected = format!("{{{brackets}, '(', '.', ',', {ITEM}");
            self.unexpected(&expected, starts_item(self.peek(1)) || self.peek(1).is(close))?;
        }
        if !is_first && !self.is_at(",") && !self.is_at(close) {
            self.unexpected(&format!("{{'{close}', ','}}"), self.peek(1).is(close) || self.peek(1).is(","))?;
        }
        if self.eat(",") != is_first && starts_item(self.peek(0)) {
            Some(true)
        } else {
            self.expect(close).map(|()| false)
        }
    }

    fn list(&mut self) -> Parsed {
        let (at, mut items, mut optional) = (self.take().at, Vec::new(), Vec::new());
        while self.has_item("]", items.is_empty())? {
            optional.push(self.eat("?"));
            items.push(*self.expr()?);
        }
        self.node(Op::List(optional), items, at)
    }

    fn entries(&mut self, type_name: Option<&str>) -> Parsed {
        let (at, mut parts, mut optional) = (self.take().at, Vec::new(), Vec::new());
        while self.has_item("}", parts.is_empty())? {
            optional.push(self.eat("?"));
            parts.push(*if type_name.is_some() { self.field_name() } else { self.expr() }?);
            self.expect(":")?;
            parts.push(*self.expr()?);
        }
        match type_name {
            Some(name) => self.node(Op::Struct(name.into(), optional), parts, at),
            None => self.node(Op::Map(optional), parts, at),
        }
    }

    fn field_name(&mut self) -> Parsed {
        if self.peek(0).kind != Kind::Name {
            self.unexpected("{'}', ',', '?', IDENTIFIER, ESC_IDENTIFIER}", false)?;
        }
        let name = self.take();
        self.node(Op::Literal(name.text.into()), Vec::new(), self.peek(0).at)
    }

    fn literal(&mut self) -> Parsed {
        let at = self.peek(0).at;
        let sign = if self.is_signed_number() { self.take().text } else { "" };
        let token = self.peek(0);
        let whole = |digits: &str| match digits.strip_prefix("0x") {
            Some(digits) => i128::from_str_radix(&format!("{sign}{digits}"), 16).ok(),
            None => format!("{sign}{digits}").parse::<i128>().ok(),
        };
        let value = match (token.kind, token.text) {
            (Kind::Int, text) => whole(text).and_then(|n| n.try_into().ok()).map(Val::Int).ok_or("invalid int literal"),
            (Kind::Uint, text) => {
                let number = whole(&text[..text.len() - 1]).and_then(|n| n.try_into().ok());
                number.map(Val::Uint).ok_or("invalid uint literal")
            }
            (Kind::Double, text) => {
                let number = format!("{sign}{text}").parse().ok().filter(|number: &f64| number.is_finite());
                number.map(Val::Double).ok_or("invalid double literal")
            }
            (Kind::String, text) => lexer::unquote(text).map(|bytes| Val::Str(String::from_utf8_lossy(&bytes).into())),
            (Kind::Bytes, text) => lexer::unquote(text).map(|bytes| Val::Bytes(bytes.into())),
            (_, "true" | "false") => Ok(Val::Bool(token.text == "true")),
            (_, "null") => Ok(Val::Null),
            _ => return self.no_alternative(self.next - 1),
        };
        self.next += 1;
        match value {
            Ok(value) => self.node(Op::Literal(value), Vec::new(), at),
            Err(message) => self.invalid(at, message),
        }
    }
}
