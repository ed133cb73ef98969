"""Random folds, schemas and values, from a seeded `random.Random`."""

import re

KEYS = ["a", "b", "c", "0", "1", "10", "é\n", "length", "constructor", "toJSON", "__proto__"]
KEYS += ["isPrototypeOf"]
SCALARS = [None, True, False, 0, 1, -3, 2.5, 1e21, 1000, "", "a", "bc", 'é"', "😀", "\ud83d"]
VIEW = {"a": {"a": {"b": {"c": 1}}, "b": [[1], {"a": 2}]}, "b": [{"a": []}, 3], "c": {"a": [0]}}
"""The view that the generated folds start from."""

# The event decides what each of these gives, so one fold takes many paths through the view.
PRELUDE = """
let turn = 0;
const pick = (list) => list[d.picks[turn++ % d.picks.length] % list.length];
const within = (node, found = new Set()) => {
  if (typeof node !== 'object' || node === null || found.has(node)) return found;
  found.add(node);
  for (const key of Object.keys(node)) within(node[key], found);
  return found;
};
const held = [...within(v)];
const any = () => pick([...within(v), ...held, ...within(d.value), {}]);
const object = () => pick([...[...within(v), ...held].filter((n) => !Array.isArray(n)), {}]);
const array = () => pick([...[...within(v), ...held].filter((n) => Array.isArray(n)), []]);
const key = () => pick(d.keys);
const index = () => pick([0, 0, 1, 2, '0', '1']);
const box = { get: () => object(), self() { return this.inner; }, inner: object() };
"""

# A word in capitals stands for one of its expansions. Text between « and » is only types.
GRAMMAR = {
    "OBJECT": ["object()", "object()", "object()«!»", "(object()« as any»)", "(«<any>»object())"],
    "ARRAY": ["array()", "array()", "(array()« as unknown as any[]»)", "(array()« satisfies {}»)"],
    "MEMBER": [
        *["OBJECT.a", "OBJECT.b", "OBJECT[key()]", "OBJECT[key()]", "OBJECT[1]", "ARRAY[index()]"],
        *[
            "any()[key()]",
            "(OBJECT.c« as any»)",
            "(OBJECT[key()])«!»",
            "OBJECT[object().a = key()]",
        ],
    ],
    "SCALAR": ["1", "-0", "'x'", "null", "d.scalar", "d.scalar", "turn", "event.id"],
    "VALUE": [
        *["SCALAR", "SCALAR", "SCALAR", "d.value", "[SCALAR]", "{ a: VALUE }", "{}", "[]"],
        *["(READ ?? 'none')"] * 4,
        *["any()", "pick(held)", "[pick(held), pick(held)]", "{ ...OBJECT }", "[...ARRAY]"],
        *["{ ...OBJECT, [key()]: VALUE }", "{ ...OBJECT[key()], [key()]: SCALAR, b: SCALAR }"],
        *["Object.fromEntries(Object.entries(OBJECT).reverse())", "ARRAY.slice(1)", "RARE"],
        *[
            "Object.values(OBJECT)",
            "Object.keys(any())",
            "any() === any()",
            "{ ...WIDE, [key()]: 1 }",
        ],
    ],
    "READ": [
        *["MEMBER", "MEMBER?.[key()]", "OBJECT?.[key()][key()]", "OBJECT.a?.b«!»[key()]?.a"],
        *["OBJECT[key()]?.a[key()].b", "(OBJECT.a?.b)[key()]", "box.self?.()[key()]"],
        *["box.none?.()[key()]", "box?.['self']?.().a[key()]", "box[pick(['self', 'get'])]().a"],
        *["OBJECT[[key()]]", "key() in any()", "d.scalar?.[key()]", "OBJECT.hasOwnProperty(key())"],
        *["(({ [key()]: a, a: { [key()]: b = 1 } = {}, ...rest }) => [a ?? 0, b, rest])(any())"],
    ],
    "WIDE": ["Object.fromEntries(Array.from({ length: 20 }, (_, i) => ['k' + i, SCALAR]))"],
    "RARE": [
        *["undefined", "NaN", "new Date(0)", "() => 1", "[, 1]", "Object.freeze({ a: [] })"],
        *["Object.groupBy([1, 2], (n) => n % 2)", "'ab'.match(/(?<a>a)/)", "{ [Symbol()]: 1 }"],
        *["WIDE", "WIDE", "Object.freeze(WIDE)", "Object.getOwnPropertySymbols(any()).length"],
        *["Object.isFrozen(any())", "typeof object().hasOwnProperty", "array().name ?? 0"],
    ],
    "OPERATOR": ["+=", "-=", "*=", "/=", "%=", "**=", "|=", "&=", "^=", "<<=", ">>=", ">>>="],
    "WRITE": [
        *["MEMBER = VALUE"] * 8,
        *["MEMBER OPERATOR 2", "MEMBER ??= VALUE", "MEMBER ||= VALUE", "MEMBER &&= VALUE"],
        *["MEMBER++", "--MEMBER", "MEMBER = MEMBER = VALUE", "[MEMBER, MEMBER] = [VALUE, VALUE]"],
        *["[MEMBER = VALUE, ...MEMBER] = ARRAY", "[[MEMBER], { a: MEMBER }] = [[1], { a: VALUE }]"],
        *["({ a: MEMBER = 1, [key()]: MEMBER = 2, ...MEMBER } = OBJECT)"],
        *["for (MEMBER of [VALUE, 1]);", "for (MEMBER in { p: 1 });", "for ([MEMBER] of [[2]]);"],
        *["delete MEMBER", "delete MEMBER", "delete OBJECT?.[key()]", "delete OBJECT.a?.b"],
        *["delete OBJECT.a?.b«!».c", "delete (OBJECT?.a?.[key()])", "delete box.self?.()[key()]"],
        *["delete box?.self()[key()]", "MEMBER = delete OBJECT.c?.[MEMBER = key()]"],
        *["(OBJECT?.a« as any»).b = VALUE", "ARRAY.length = index()", "ARRAY.length--"],
        *["ARRAY.push(VALUE)", "ARRAY.push(VALUE, VALUE)", "ARRAY?.push?.(SCALAR)", "ARRAY.pop()"],
        *["ARRAY.shift()", "ARRAY.unshift(VALUE)", "ARRAY.splice(index(), 1, VALUE)"],
        *["ARRAY.reverse()", "ARRAY.sort()", "ARRAY.fill(VALUE, 1)", "ARRAY.copyWithin(0, 1)"],
        *["ARRAY.push(ARRAY.shift() ?? 0)", "ARRAY.sort(() => (MEMBER = SCALAR, -1))"],
        *["Object.assign(any(), { a: VALUE }, null)", "Object.assign(OBJECT, WIDE)"],
        *["{ const from = object(), k = key(), it = from[k] ?? 0; delete from[k]; MEMBER = it; }"],
        *["v = { ...v, [key()]: VALUE }", "v = { a: any(), b: v }", "v = { a: v, b: any() }"],
        *["v = any()", "v = [pick(held), pick(held), pick(held)]", "try { WRITE; } catch {}"],
        *["ODD", "ODD", "ODD"],
    ],
    "ODD": [
        *["Object.freeze(any())", "Object.seal(any())", "Object.preventExtensions(any())"],
        *["any()[Symbol.for('s')] = 1", "ARRAY.name = 1", "OBJECT[[key()]] = VALUE"],
        *["OBJECT[null] = 1", "ARRAY[-1] = 1", "ARRAY[0.5] = 1", "ARRAY['-0'] = 1"],
        *["[].push.call(OBJECT, VALUE)", "[].fill.apply(ARRAY, [VALUE])", "[].pop.bind(any())()"],
        *["Array.of.call(function () { return any(); }, VALUE)"],
        *["Array.from.call(function () { return any(); }, [VALUE])"],
        *["new (class extends function () { return any(); } { a = SCALAR; })()"],
        *["({ set() { super.a = SCALAR; } }).set.call(OBJECT)"],
        *["JSON.parse('[0,0]', function (k, x) { if (k === '0') this[1] = array(); return 7; })"],
        *["try { /a/[Symbol.search].call(OBJECT, ''); } catch {}"],
        *["(class extends Array { static name = 'L'; }).of(1).map((x) => MEMBER = x)"],
    ],
}
_SYMBOL = re.compile(rf"\b({'|'.join(GRAMMAR)})\b")


# Rearranges the view with no cycle or other fault, so that the incremental check decides it all.
# `trail` is a hash of every state so far.
SHUFFLE = """
let state = d;
const pick = (list) => list[(state = state * 48271 % 2147483647) % list.length];
const within = (node) =>
  typeof node === 'object' ? [node, ...Object.values(node).flatMap(within)] : [];
const held = within(v.tree ?? {});
if (new Set(held).size < held.length) throw new Error('A container is in two places');
let trail = v.trail ?? 0;
for (const character of JSON.stringify(held[0])) trail = trail * 31 + character.charCodeAt(0) | 0;

const part = () => pick([() => pick(held), () => pick(held), () => ({ n: d }), () => [[]]])();
const key = (node) => Array.isArray(node) ? pick([0, node.length]) : pick(['a', 'b', 'c', '1']);
let tree = held.length > 40 ? pick(held) : held[0];
for (let left = pick([1, 2, 4]); left > 0; left--) {
  const node = pick(held), value = part();
  pick([
    () => within(value).includes(node) || (node[key(node)] = value),
    () => within(value).includes(node) || (node[key(node)] = value),
    () => Array.isArray(node) ? pick([node.shift, node.pop, node.reverse]).call(node) : node.n = d,
    () => Array.isArray(node) || delete node[key(node)],
    () => tree = pick([{ a: value, b: tree }, [tree, value], { ...tree }]),
  ])();
}
if (d % 2) return { tree, trail };
Object.assign(v, { tree, trail });
"""


def expand(random, text):
    return _SYMBOL.sub(lambda word: expand(random, random.choice(GRAMMAR[word[0]])), text)


def fold_body(random, writes):
    """Each event runs a few of these writes. Use `typed` or `untyped` on the result."""
    cases = "\n".join(f"case {n}: {expand(random, 'WRITE')}; break;" for n in range(writes))
    return f"{PRELUDE}for (const write of d.writes) switch (write) {{\n{cases}\n}}"


def typed(body):
    return re.sub("[«»]", "", body)


def untyped(body):
    return re.sub("«.*?»", "", body)


def event_data(random, writes, keys=KEYS):
    return {
        "writes": [random.randrange(writes) for _ in range(random.choice([1, 1, 2, 3, 5]))],
        "picks": [random.randrange(1_000) for _ in range(11)],
        "keys": random.sample(keys, 4),
        "scalar": random.choice(SCALARS),
        "value": value(random, 2, keys),
    }


def value(random, depth, keys=KEYS, scalars=SCALARS):
    kind = random.randrange(3) if depth else 0
    if kind == 0:
        return random.choice(scalars)
    names = random.sample(keys, random.randrange(4))
    members = {name: value(random, depth - 1, keys, scalars) for name in names}
    return members if kind == 1 else list(members.values())


def schema(random):
    """Lenient enough that most folds pass it, and recursive, so that it reaches every depth."""
    names = ["p", "q", "r"]

    def reference():
        return {"$ref": f"#/$defs/{random.choice(names)}"}

    def member(depth):
        return random.choice([reference, reference, lambda: True, lambda: node(depth - 1)])()

    def node(depth):
        if depth < 0:
            return {}
        name, kinds = (
            random.choice(KEYS),
            ["null", "boolean", "number", "string", "array", "object"],
        )
        keywords = [
            lambda: {"properties": {"a": member(depth), name: member(depth)}},
            lambda: {"additionalProperties": member(depth), "items": member(depth)},
            lambda: {"additionalProperties": member(depth), "items": member(depth)},
            lambda: {"patternProperties": {r"^\d": member(depth)}, "prefixItems": [member(depth)]},
            lambda: {"type": random.sample(kinds, 5)},
            lambda: {"maxProperties": random.randrange(3, 9), "maxItems": random.randrange(2, 6)},
            lambda: random.choice([{"minProperties": 1}, {"minItems": 1}, {"required": ["a"]}]),
            lambda: {"minimum": -2, "exclusiveMaximum": 1000, "maxLength": 2},
            lambda: random.choice([{"multipleOf": 0.5}, {"pattern": "^[^b]*$"}, {"minLength": 1}]),
            lambda: {"propertyNames": {"maxLength": 6}, "dependentRequired": {name: ["a"]}},
            lambda: {"uniqueItems": True},
            lambda: {"not": {"enum": [[], {"a": 1}, "x", [1]]}},
            lambda: {"contains": node(depth - 1), "minContains": 0, "maxContains": 2},
            lambda: {"allOf": [node(depth - 1), node(depth - 1)]},
            lambda: {"anyOf": [node(depth - 1), node(depth - 1)]},
            lambda: {
                random.choice(["anyOf", "oneOf"]): [
                    node(depth - 1) | {"type": half} for half in (kinds[:5], kinds[3:][::2])
                ]
            },
            lambda: {"if": {"required": [name]}, "then": node(depth - 1), "else": node(depth - 1)},
            lambda: {"dependentSchemas": {name: node(depth - 1)}},
            lambda: {"unevaluatedProperties": member(depth), "unevaluatedItems": member(depth)},
        ]
        return {k: held for make in random.sample(keywords, 2) for k, held in make().items()}

    everywhere = {"additionalProperties": reference(), "items": reference()}
    return everywhere | node(1) | {"$defs": {name: node(2) for name in names}}
