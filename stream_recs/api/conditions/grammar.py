"""Parses a condition with Lark. Operators bind as in SQL, and keywords may be in any letter case."""

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken, v_args

from stream_recs.api.conditions.tree import ConditionError, Literal, Name, Node, Operation, Parameter

MAX_DEPTH = 50
_MOST_OPERANDS = 5000  # `between` reads its left side twice, so nested ones would double the work at each level
_EXACT_DIGITS = 15
_GRAMMAR = r"""
?start: either
?either: both (_OR both)*
?both: negation (_AND negation)*
?negation: NOT negation -> negated
         | test
?test: sum
     | sum COMPARATOR sum -> comparison
     | sum [NOT] _IN "(" (either ("," either)*)? ")" -> membership
     | sum [NOT] _IN (name | parameter) -> membership
     | sum [NOT] _BETWEEN sum _AND sum -> between
     | sum _IS [NOT] NULL -> nullness
?sum: product
    | sum (PLUS | MINUS) product -> arithmetic
?product: factor
        | product (TIMES | OVER) factor -> arithmetic
?factor: MINUS factor -> negative
       | NUMBER -> number
       | TEXT -> text
       | (TRUE | FALSE | NULL) -> keyword
       | name
       | parameter
       | "(" either ")"
name: [WORD "."] (WORD | QUOTED)
parameter: PARAMETER

_OR: "or"i
_AND: "and"i
_IN: "in"i
_IS: "is"i
_BETWEEN: "between"i
NOT: "not"i
NULL: "null"i
TRUE: "true"i
FALSE: "false"i
PLUS: "+"
MINUS: "-"
TIMES: "*"
OVER: "/"
COMPARATOR: /<=|>=|<>|!=|==|=|<|>/
WORD: /[^\W\d]\w*/i
QUOTED: /"([^"]|"")+"/
PARAMETER: /:\w+/
TEXT: /'([^']|'')*'/
NUMBER: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?/
%ignore /\s+/
"""
_HINTS = {
    "'": "this text has no closing quote",
    '"': "this name has no closing quote",
    "&": "write `and`",
    "|": "write `or`",
    "!": "write `not`",
    "[": "write a list in round brackets",
}


def _operation(operator: str, *operands: Node) -> Operation:
    return Operation(operands[0].position, operator, operands)


def _negated_if(is_negated: object, node: Node) -> Node:
    return _operation("not", node) if is_negated else node


def _position(token: Token) -> int:
    return token.start_pos or 0


def _unquoted(token: Token) -> str:
    quote = token[0]
    return token[1:-1].replace(quote * 2, quote) if quote in "'\"" else str(token)


@v_args(inline=True)
class _Builder(Transformer[Token, Node]):
    """A method for each rule of the grammar."""

    def either(self, *operands: Node) -> Node:
        return _operation("or", *operands)

    def both(self, *operands: Node) -> Node:
        return _operation("and", *operands)

    def negated(self, _: Token, operand: Node) -> Node:
        return _operation("not", operand)

    def comparison(self, left: Node, comparator: Token, right: Node) -> Node:
        if comparator in ("=", "==", "!=", "<>"):
            return _negated_if(comparator in ("!=", "<>"), _operation("in", left, right))
        return _operation(str(comparator), left, right)

    def membership(self, left: Node, negation: Token | None, *members: Node) -> Node:
        return _negated_if(negation, _operation("in", left, *members))

    def between(self, left: Node, negation: Token | None, lowest: Node, highest: Node) -> Node:
        return _negated_if(negation, _operation("and", _operation(">=", left, lowest), _operation("<=", left, highest)))

    def nullness(self, left: Node, negation: Token | None, _: Token) -> Node:
        return _negated_if(negation, _operation("is null", left))

    def arithmetic(self, left: Node, operator: Token, right: Node) -> Node:
        return _operation(str(operator), left, right)

    def negative(self, sign: Token, operand: Node) -> Node:
        if isinstance(operand, Literal) and isinstance(operand.value, float):
            return Literal(_position(sign), -operand.value)
        return _operation("-", Literal(_position(sign), 0.0), operand)

    def number(self, token: Token) -> Node:
        is_long_id = token.isdecimal() and len(token) > _EXACT_DIGITS
        return Literal(_position(token), str(token) if is_long_id else float(token))

    def text(self, token: Token) -> Node:
        return Literal(_position(token), _unquoted(token))

    def keyword(self, token: Token) -> Node:
        return Literal(_position(token), {"TRUE": True, "FALSE": False, "NULL": None}[token.type])

    def name(self, prefix: Token | None, word: Token) -> Node:
        if prefix and prefix.lower() != "source":
            raise ConditionError("only `source` may stand before a point", _position(prefix))
        return Name(_position(prefix or word), _unquoted(word), of_source=bool(prefix))

    def parameter(self, token: Token) -> Node:
        return Parameter(_position(token), token[1:])


_PARSER = Lark(_GRAMMAR, parser="lalr", lexer="basic", transformer=_Builder())


def tree_of(text: str) -> Node:
    try:
        tree: Node = _PARSER.parse(text)  # type: ignore[assignment]
    except UnexpectedCharacters as error:
        raise ConditionError(
            _HINTS.get(error.char, f"{error.char!r} has no meaning"), error.pos_in_stream or 0
        ) from None
    except UnexpectedToken as error:
        if error.token.type == "$END":
            raise ConditionError("the condition is not finished", len(text)) from None
        raise ConditionError(f"{error.token[:40]!r} is not expected", _position(error.token)) from None
    _check_size(tree)
    return tree


def _check_size(tree: Node) -> None:
    level = [tree]
    operands = 0
    for _ in range(MAX_DEPTH):
        level = [operand for node in level if isinstance(node, Operation) for operand in node.operands]
        operands += len(level)
        if not level:
            return
        if operands > _MOST_OPERANDS:
            raise ConditionError(f"has more than {_MOST_OPERANDS:,} operands", level[0].position)
    raise ConditionError(f"is nested more than {MAX_DEPTH} levels deep", level[0].position)
