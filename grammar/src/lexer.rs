//! The tokens of scripts and patches.

use logos::{FilterResult, Lexer, Logos};
use unicode_ident::{is_xid_continue, is_xid_start};

/// The kind of a token. Its text is the source at its span.
#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"\s+")]
#[logos(skip(r"//[^\n]*", allow_greedy = true))]
#[expect(missing_docs, reason = "the attribute of a keyword or a punctuation mark shows its text")]
pub enum Token {
    /// An identifier. [`tokenize`] extends it over characters that are not ASCII.
    #[regex("[a-zA-Z_][a-zA-Z0-9_]*")]
    Name,
    /// A decimal or hexadecimal integer literal.
    #[regex(r"[0-9][0-9_]*|0[xX][0-9a-fA-F_]+")]
    Integer,
    /// A floating-point literal.
    #[regex(r"([0-9][0-9_]*\.[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?|[0-9][0-9_]*[eE][+-]?[0-9]+")]
    Float,
    /// A string literal. It has escape sequences only after the prefix `e`, so a Windows path needs no escaping.
    #[regex(r#""[^"\n]*""#)]
    #[regex(r#"e"([^"\\\n]|\\[^\n])*""#)]
    Text,
    /// Invalid input, such as an unterminated comment. The parser reports it and recovers.
    #[token("/*", skip_block_comment)]
    Invalid,
    /// Makes the grammar parse a file. The lexer never produces it.
    FileMarker,
    /// Makes the grammar parse one expression and a `;`. The lexer never produces it.
    ExpressionMarker,

    #[token("soundobject")]
    SoundObject,
    #[token("patch")]
    Patch,
    #[token("import")]
    Import,
    #[token("enum")]
    Enum,
    #[token("const")]
    Const,
    #[token("shared")]
    Shared,
    #[token("input")]
    Input,
    #[token("output")]
    Output,
    #[token("event")]
    Event,
    #[token("function")]
    Function,
    #[token("on")]
    On,
    #[token("in")]
    In,
    #[token("if")]
    If,
    #[token("else")]
    Else,
    #[token("switch")]
    Switch,
    #[token("case")]
    Case,
    #[token("default")]
    Default,
    #[token("for")]
    For,
    #[token("while")]
    While,
    #[token("do")]
    Do,
    #[token("break")]
    Break,
    #[token("continue")]
    Continue,
    #[token("return")]
    Return,
    #[token("spawn")]
    Spawn,
    #[token("stop")]
    Stop,
    #[token("send")]
    Send,
    #[token("next")]
    Next,
    #[token("wait")]
    Wait,
    #[token("now")]
    Now,
    #[token("true")]
    True,
    #[token("false")]
    False,

    #[token("(")]
    LeftParenthesis,
    #[token(")")]
    RightParenthesis,
    #[token("{")]
    LeftBrace,
    #[token("}")]
    RightBrace,
    #[token("[")]
    LeftBracket,
    #[token("]")]
    RightBracket,
    #[token(",")]
    Comma,
    #[token(";")]
    Semicolon,
    #[token(".")]
    Dot,
    #[token("?")]
    Question,
    #[token(":")]
    Colon,
    #[token("~")]
    Tilde,
    #[token("::")]
    DoubleColon,
    #[token("->")]
    Arrow,
    #[token("++")]
    DoublePlus,
    #[token("--")]
    DoubleMinus,
    #[token("&&")]
    DoubleAmpersand,
    #[token("||")]
    DoublePipe,
    #[token("+")]
    Plus,
    #[token("-")]
    Minus,
    #[token("*")]
    Star,
    #[token("/")]
    Slash,
    #[token("%")]
    Percent,
    #[token("&")]
    Ampersand,
    #[token("|")]
    Pipe,
    #[token("^")]
    Caret,
    #[token("!")]
    Bang,
    #[token("=")]
    Equal,
    #[token("<")]
    Less,
    #[token(">")]
    Greater,
    #[token("<<")]
    DoubleLess,
    #[token(">>")]
    DoubleGreater,
    #[token("+=")]
    PlusEqual,
    #[token("-=")]
    MinusEqual,
    #[token("*=")]
    StarEqual,
    #[token("/=")]
    SlashEqual,
    #[token("%=")]
    PercentEqual,
    #[token("&=")]
    AmpersandEqual,
    #[token("|=")]
    PipeEqual,
    #[token("^=")]
    CaretEqual,
    #[token("!=")]
    BangEqual,
    #[token("==")]
    DoubleEqual,
    #[token("<=")]
    LessEqual,
    #[token(">=")]
    GreaterEqual,
    #[token("<<=")]
    DoubleLessEqual,
    #[token(">>=")]
    DoubleGreaterEqual,
}

impl Token {
    /// Returns whether this token, whose source text is `text`, is a keyword.
    pub fn is_keyword(self, text: &str) -> bool {
        !matches!(self, Self::Name | Self::Text | Self::Invalid) && text.starts_with(char::is_alphabetic)
    }
}

fn skip_block_comment(lexer: &mut Lexer<'_, Token>) -> FilterResult<(), ()> {
    let end = lexer.remainder().find("*/");
    lexer.bump(end.map_or(lexer.remainder().len(), |end| end + 2));
    if end.is_some() { FilterResult::Skip } else { FilterResult::Emit(()) }
}

/// A token with its start and end byte offsets. The end is exclusive.
pub type SpannedToken = (usize, Token, usize);

/// Splits `text` into tokens, omitting whitespace and comments.
pub fn tokenize(text: &str) -> Vec<SpannedToken> {
    iter_tokens(text).collect()
}

/// Iterates over the tokens of `text`, as [`tokenize`] returns them.
pub fn iter_tokens(text: &str) -> impl Iterator<Item = SpannedToken> {
    let mut lexer = Token::lexer(text);
    std::iter::from_fn(move || {
        let token = lexer.next()?.unwrap_or(Token::Invalid);
        let token = extend_identifier(&mut lexer, token);
        Some((lexer.span().start, token, lexer.span().end))
    })
}

/// Returns `token`, or [`Token::Name`] if the token starts a Unicode identifier, which it then consumes.
///
/// With the class XID_Continue in the regular expression, the generated lexer would take most of this crate's compile time.
fn extend_identifier(lexer: &mut Lexer<'_, Token>, token: Token) -> Token {
    if token == Token::Text || !lexer.slice().starts_with(|character| character == '_' || is_xid_start(character)) {
        return token;
    }
    let remainder = lexer.remainder();
    let length = remainder.len() - remainder.trim_start_matches(is_xid_continue).len();
    lexer.bump(length);
    if length > 0 || token == Token::Invalid { Token::Name } else { token }
}

#[cfg(test)]
mod tests {
    use super::Token::{DoubleLessEqual, Float, If, Integer, Invalid, Name, Text};
    use super::*;

    fn tokenize_with_text(text: &str) -> Vec<(Token, &str)> {
        tokenize(text).into_iter().map(|(start, token, end)| (token, &text[start..end])).collect()
    }

    #[test]
    fn longest_match_separates_keywords_names_and_operators() {
        let expected = [(If, "if"), (Name, "iffy"), (DoubleLessEqual, "<<="), (Name, "größe")];
        assert_eq!(tokenize_with_text("if iffy<<=größe"), expected);
    }

    #[test]
    fn identifiers_follow_unicode_annex_31() {
        let expected =
            [(Name, "ifé"), (Name, "é"), (Name, "音量2"), (Name, "_ß"), (Invalid, "€"), (Name, "a"), (Invalid, "“")];
        assert_eq!(tokenize_with_text("ifé é 音量2 _ß€a“"), expected);
    }

    #[test]
    fn literals_keep_their_source_text() {
        let expected = [(Integer, "1_000"), (Integer, "0xFF"), (Float, ".5"), (Float, "1e-3"), (Text, r#""a\n""#)];
        assert_eq!(tokenize_with_text(r#"1_000 0xFF .5 1e-3 "a\n""#), expected);
    }

    #[test]
    fn comments_are_skipped_unless_unterminated() {
        assert_eq!(tokenize("/* a */ b // c\n/* d"), [(8, Name, 9), (15, Invalid, 19)]);
    }

    #[test]
    fn many_comment_lines_do_not_overflow_stack() {
        assert_eq!(tokenize(&"// comment\n".repeat(20_000)), []);
    }
}
