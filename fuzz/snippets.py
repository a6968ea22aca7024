"""What edits put into kernels. `$` is an expression, `?` a variable and `§` a function."""


def _split(text: str, separator: str = ";") -> tuple[str, ...]:
    return tuple(
        part.strip() for part in text.replace("\n", separator).split(separator) if part.strip()
    )


HOST_FUNCTIONS = _split("device devices use synchronize from_source", " ")
PLANE_FUNCTIONS = _split(
    """sum prod min max all any ballot ballot32 elect broadcast shuffle shuffle_xor shuffle_up
    shuffle_down inclusive_sum exclusive_prod""",
    " ",
)
ATOMIC_FUNCTIONS = _split("add sub min max and_ or_ xor exchange compare_exchange load store", " ")
OTHER_FUNCTIONS = _split(
    """abs all any bool divmod enumerate float getattr hasattr int isinstance iter len list map max
    min pow print range repr reversed round str sum super tuple type zip sorted next dict set slice
    math.floor math.sqrt math.fmod math.log math.hypot math.gcd math.isclose math.prod math.ldexp
    math.frexp math.pow np.add np.sqrt np.float32 np.uint8 np.where np.zeros np.maximum np.sign
    np.dtype np.clip np.logical_and np.power np.finfo np.iinfo""",
    " ",
)
OPERATORS = _split("+ - * / // % ** @ << >> & | ^ ~ < == != = += := , : . ( [ in is not and", " ")

ATOMS = _split(
    """0; 1; 2; 3; -1; 64; 65; 300; 1 << 31; 1 << 64; -(1 << 63); 10 ** 400; 10 ** 5000
     0.0; 2.5; -0.0; 1e300
    math.inf; math.nan; True; False; None; ...; 1j; 'text'; ''; b'a'; (); (1,); (1, 2.5); [1, 2]
    ((1, 2), (3, 4)); {}; {1: 2}; {1}; int; float; bool; cb.f16; cb.u64; cb.f8e5m2; cb; math
    np.float32; np.float32(2); np.int64(-1); np.bool_(True); cb.u8(3); cb.bf16(1); cb.u64(5)
    cb.f4e2m1fn(1); cb.vector(1, 2); cb.vector(1.0, 2.0, 3.0); cb.splat(True, 4); cb.splat(unit, 1)
    unit > 2; unit * 0.5; (unit, unit); (unit, 0.5); cb.splat(unit, 4) > 1; cb.f8e4m3fn(unit)
    range(3); range(unit); slice(1); lambda: 1; lambda a: a; lambda a, b: a + b; kernel; missing
    cb.local(4, int); cb.local((2, 2), float); cb.local((), bool); cb.table([1, 2, 3]); cb.UNIT_POS
    cb.CUBE_DIM; cb.target(); (k for k in range(unit)); zip((1, 2), (3, 4)); f'{unit}'"""
)

EXPRESSIONS = (
    *["§($)", "§($, $)"] * 20,
    *["§($, $, $)"] * 8,
    *_split(
        """§(); §; §(*$); §($, $, $, $); §($, key=$); §($, dtype=$); §($, default=$); §(**$); $($)
        $ + $; $ - $; $ * $; $ / $; $ // $; $ % $; $ ** $; $ @ $; $ << $; $ >> $; $ & $; $ | $
        $ ^ $; -$; +$; ~$; not $; $ < $; $ == $; $ != $ < $; $ is $; $ in $; $ not in ($, $)
        $ and $; $ or $; $ if $ else $; $ if unit else $; ($, $); ($, $) < ($, $); [$, *$]; {$: $}
        $[$]; $[$, $]; $[$:$]; $[::$]; $[$:$:$]; $[..., $]; $[None]; $[..., ...];
        $[()]; $[-1]; ($, $)[$]; $[*$]
        $.T; $.shape; $.shape[$]; $.size; $.ndim; $.dtype; $.dtype($); $.strides; $.sum(); $.any()
        $.max($); $.real; $.missing; $.__class__; $.dtype.itemsize; $.count($); $.index($)
        $.bit_length(); $.astype($); (odd := $); (lambda a, b=$: a + b)($); (lambda *a, **b: a)($)
        [k for k in $]; [$ for k in $ if $]; sum(k for k in $); sum($ for k in range($) if $)
        max(k * $ for k in $); any(a < b for a, b in zip($, $)); {k: 1 for k in $}; tuple(map(§, $))
        f'{$}'; f'{$:.3f}'; f'{$!r:>{$}}'; f'{$:x} %s'; '%d' % $; '{}'.format($); cb.comptime($)
        cb.local($, $); cb.shared($, float); cb.table($, $); cb.as_vectors($, $); cb.splat($, $)
        cb.vector($, $); cb.reinterpret($, $); cb.select($, $, $); cb.index($); cb.unroll($)
        cb.atomic.add($, $, $); cb.atomic.compare_exchange($, $, $, $); round($, $); (yield $)
        isinstance($, $); getattr($, $, $); sum($, $); enumerate($, $); list(zip($, $, strict=$))"""
    ),
)

STATEMENTS = (
    *_split(
        """? = $; ? += $; ? //= $; ? **= $; ? <<= $; ? @= $; ?[$] = $; ?[$] += $; ?[$, $] = $
        ?[$:$] = $; ?[$][$] = $; ?.field = $; ?, ? = $; ?, *rest = $; (a, b), c = $, $; ? = ? = $
        odd: $ = $; odd: int; del ?; del ?[$]; assert $; assert $, $; return $; return; break
        continue; raise $; global odd; import math as odd; from math import missing; import missing
        print($, $, sep=$); print($, end=$); print(*$); $; cb.terminate(); cb.sync_cube()"""
    ),
    "if $:\n    ? = $",
    "if unit:\n    odd = $\nelse:\n    odd = $\nprint(odd)",
    "odd = $\nfor k in range(unit):\n    odd = $\nprint(odd)",
    "odd = $\nwhile unit:\n    odd = (odd, $)",
    "odd = $\nfor k in range(unit):\n    odd += $",
    "while $:\n    ? = $\n    break",
    "for k in $:\n    ? = k",
    "for a, b in $:\n    print(a)\nelse:\n    ? = $",
    "for ?[$] in $:\n    pass",
    "for k in range($, $, $):\n    print(k)",
    "for k in cb.unroll($):\n    if $:\n        continue\n    ? = k",
    "match $:\n    case 1 | 2.5 | None:\n        pass\n    case odd if $:\n        ? = odd",
    "match $:\n    case (a, *b):\n        pass",
    "match $:\n    case int() | {1: _} | 'text' | cb.f32:\n        pass",
    "def inner(a, b=$, *, c=$):\n    if a:\n        return b\n    return c\n? = inner($)",
    "def inner(a):\n    return inner(a) if $ else $\ninner($)",
    "def inner():\n    for k in range(unit):\n        return $\nprint(inner())",
    "@$\ndef inner(a: $):\n    return a\ninner($)",
    "try:\n    pass\nfinally:\n    pass",
    "with $ as odd:\n    pass",
    "class Odd:\n    pass",
)

ARGUMENTS = _split(
    """None; 'text'; b'ab'; 1j; True; 2.5; 1 << 40; 1 << 70; -1; [1, 2]; (1, 2.5); (); {}; object()
    len; cb; cb.f32; range(3); lambda a: a; np.float16(1); np.uint64(3); np.zeros(0); np.zeros(())
    np.zeros((3, 0)); np.zeros((2,) * 5); np.zeros(9, bool); np.zeros(9, complex)
    np.zeros(9, object); np.zeros(9, 'U2'); np.zeros(9, 'i4,f4'); np.zeros(9, 'i4,i1')['f0']
    np.zeros(9, 'M8[s]'); np.zeros(9, np.longdouble); np.broadcast_to(1, 9); np.ma.zeros(9)
    bytearray(9); (np.zeros(9), 1); cb.zeros(9, cb.f32); cb.as_vectors(np.zeros(12), 3)
    cb.table([1, 2]); np.datetime64(1, 's'); np.str_('a'); np.zeros(9, '>f4')"""
)

GRIDS = (
    *(((),), ((0,),), ((-1,),), ((2.5,),), ((2, 2, 2, 2),), ((9,),), ((3, 3),)),
    *(((1,), (32,)), ((1,), (2000,)), ((1,), (0,)), ((1, 1, 1, 1), (4,)), ((None,), (4,))),
)
