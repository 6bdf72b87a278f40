"""Chinese readings of digits, Latin units and symbols. Han characters are left as they are."""

import regex

from serve_app.text.normalize import library
from serve_app.text.normalize.addresses import ADDRESS, read_address
from serve_app.text.normalize.tokens import is_unspaced
from serve_app.text.normalize.window import Window
from serve_app.text.normalize.zh.numbers import cardinal, code, count, digits, number


def _table(text: str) -> dict[str, str]:
    return {
        key: entry.split("=")[1] for entry in text.split() for key in entry.split("=")[0].split(",")
    }


_UNITS = _table("""
    mg=毫克 g=克 kg,KG,Kg=千克 t=吨 nm=纳米 μm=微米 mm=毫米 cm=厘米 m=米 km,KM=公里 ml,mL=毫升
    m^2,m2=平方米 km^2,km2=平方千米 cm^2,cm2=平方厘米 m^3,m3=立方米 ms=毫秒 s=秒 min=分钟 h=小时
    °C=摄氏度 °F=华氏度 °=度 W=瓦 kW,kw=千瓦 kWh=千瓦时 V=伏 mAh=毫安时 Hz=赫兹 kHz=千赫兹
    L,l=升 MHz=兆赫兹
    GHz=吉赫兹 dB=分贝 kcal=千卡 lb,lbs=磅 Pa=帕 hPa=百帕 kPa=千帕 mmHg=毫米汞柱 w=万
""")
_CURRENCIES = _table("""
    ¥,RMB=元 CNY=人民币 $,US$,USD=美元 €,EUR=欧元 £,GBP=英镑 HK$,HKD=港元 JPY=日元 ₩=韩元
""")
_SYMBOLS = _table(
    "+=加 ×,*=乘 ÷=除以 <=小于 >=大于 ≤=小于等于 ≥=大于等于 ≠=不等于 ≈=约等于 ±=正负 &=和"
)
_SYMBOLS |= {"=": "等于", "<=": "小于等于", ">=": "大于等于"}
_NUMBER = r"(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d+)?"
_CURRENCY = "|".join(map(regex.escape, _CURRENCIES))
_MONEY = regex.compile(rf"(-?)({_CURRENCY})({_NUMBER})(?:[-~](?:{_CURRENCY})?({_NUMBER}))?(/?)")
_MEASURE = regex.compile(
    rf"(?:(?P<low>-?{_NUMBER})(?:%|°C?|[a-z]{{1,2}})?[-~—])?(?P<value>[-+]?{_NUMBER})"
    r"(?P<unit>[%‰]|[°μA-Za-z][A-Za-z^23/]*)?"
)
_CLOCK = r"([01]?\d|2[0-4]):([0-5]\d)(?::([0-5]\d))?"
_PIECE = regex.compile(rf"{_NUMBER}%?|[<>]=|.")
_MEASURE_WORDS = frozenset(
    "个位只条张本件辆台次天周岁人名家种块元角毛杯瓶碗份双对把支部套间场遍趟倍点秒斤吨米克升页篇首封片颗粒根"
    "座架艘棵朵匹头口句段项门节笔款盒包袋箱晚夜年万亿千百小分公星英美毫厘圈步枚栋所群组声餐顿道轮勺"
)
_NOT_COUNTED = ("年级", "分之", "年代")
_CODE_BEFORE = regex.compile(
    r"(?:电话|手机|热线|拨打|拨|致电|打|号码|尾号|单号|编号|账号|卡号|工号|学号|房间号?|房号|分机号?|"
    r"[验证密取件编代邀请激活]码|邮编|航班号?|车次|客服|QQ)(?:号码?)?[是为]?$"
)
_WELL_KNOWN = frozenset(("110", "119", "120", "12306", "12315", "12345", "10086", "10010"))


def read(window: Window) -> list[str]:
    core = window.at(0).core
    if not core or is_unspaced(core):
        return [core]
    if ADDRESS.fullmatch(core):
        return [read_address(core, "zh", digits)]
    if core in _CURRENCIES and regex.fullmatch(_NUMBER, window.following().core):
        return ["", count(window.at(1).core) + _CURRENCIES[core]]
    if not regex.search("[0-9]", core):
        return [_symbol(window)]
    if match := _MONEY.fullmatch(core):
        return _money(window, match)
    if regex.fullmatch(rf"[-+]?{_NUMBER}(?:[-~]{_NUMBER})?|{_CLOCK}", core):
        unit = window.following().core  # Written after a space.
        if not is_unspaced(unit) and (
            said := _measure(window, core + unit, True) or _time(core + unit, True)
        ):
            return [said, ""]
    said = _date(window) or _clock(window) or _code(window) or _ratio(window)
    return [said or _measure(window, core) or _pieces(core)]


def _behind(window: Window) -> str:
    return "".join(reversed([window.at(-back).core for back in range(1, 8)]))


def _is_before(window: Window, *words: str) -> bool:
    """Looks no further ahead than it must."""
    return any(all(window.following(i).core == char for i, char in enumerate(w)) for w in words)


def _symbol(window: Window) -> str:
    core = window.at(0).core
    if core in ("-", "~", "/") and regex.search(r"\d.?$", _behind(window)):
        if core == "/":
            return "除以" if window.following().core[:1].isdigit() else "每"
        if regex.match(r"-?\d", window.following().core):
            return "减" if core == "-" and window.following(1).core == "=" else "到"
    return _SYMBOLS.get(core, "" if core in ("~", "#", "_", "|") else core)


def _money(window: Window, match: regex.Match[str]) -> list[str]:
    sign, currency, low, high, per = match.groups()
    values = [regex.sub(r"\.0+$|(?<=\.\d)0$", "", value) for value in (low, high) if value]
    said = ["负" * bool(sign) + "到".join(map(count, values))]
    while len(said) < 3 and (scale := window.following(len(said) - 1).core) in ("万", "亿", "千"):
        said.append(scale)
    if window.following(len(said) - 1).core != "元":
        said[-1] += _CURRENCIES[currency] + "每" * bool(per)
    return said


def _date(window: Window) -> str | None:
    core = window.at(0).core
    if match := regex.fullmatch(r"([12]\d{3})([-/.])(0?[1-9]|1[0-2])\2([0-3]?\d)", core):
        return f"{digits(match[1])}年{cardinal(match[3])}月{cardinal(match[4])}日"
    if regex.fullmatch(r"\d{4}[-/.](?:0\d|1[0-2])|\d\d[-/.]\d\d[-/.]\d{4}|0\d/\d\d(?:\d\d)?", core):
        is_amount = "." in core and is_unspaced(window.following().core)
        return None if is_amount else library.read(core, "zh")
    if match := regex.fullmatch(r"([12]\d{3}|0\d)(?:[-~—]([12]\d{3}))?", core):
        is_span = core.endswith("000") and _is_before(window, "年前", "年的历", "年历")
        is_years = match[2] and match[1] > "1900" and not is_unspaced(window.following().core)
        if is_years or (_is_before(window, "年", "届", "赛季", "财年", "学年") and not is_span):
            return "到".join(digits(year) for year in match.groups() if year)
    if regex.fullmatch(r"0[1-9]", core) and _is_before(window, "月", "日", "号", "点", "时"):
        return cardinal(core)
    return None


def _clock(window: Window) -> str | None:
    core = window.at(0).core
    if ":" not in core or regex.search("比分|比例|比为|比是", _behind(window)):
        return None
    times = [_time(part) for part in regex.split("[-~—]", core)]
    return None if None in times else "到".join(map(str, times))


def _time(text: str, needs_meridiem: bool = False) -> str | None:
    match = regex.fullmatch(rf"(?i){_CLOCK}([ap]m)?", text)
    if not match or (needs_meridiem and not match[4]):
        return None
    hour, minute, second, meridiem = match.groups()
    said = (
        {"am": "上午", "pm": "下午", "": ""}[(meridiem or "").lower()]
        + count(str(int(hour)))
        + "点"
    )
    if int(second or 0):
        return f"{said}{number(minute).replace('零零', '零')}分{number(second)}秒"
    return said + (f"{number(minute)}分" if int(minute) else "")


def _code(window: Window) -> str | None:
    core = window.at(0).core
    if not regex.fullmatch(r"\+?\d[\d-]+\d|\+86", core):
        return None
    if regex.fullmatch(r"\+86.*|0\d{2,3}-?\d{7,8}|\d{3,4}(?:-\d{3,}){2,}", core):
        return "加" * (core[0] == "+") + code(core)
    if _behind(window).endswith("第"):
        return None
    after = window.following().core
    is_grouped = window.preceding().core.isdigit() or (after.isdigit() and len(after) == 4)
    is_known = (core in _WELL_KNOWN and (core != "120" or not after)) or regex.fullmatch(
        r"1[3-9]\d{9}", core
    )
    is_labelled = _CODE_BEFORE.search(_behind(window)) or _is_before(
        window, "房间", "室", "号房", "会议室", "教室"
    )
    is_measured = after in _MEASURE_WORDS or after in ("多", "余")
    is_long = core.isdigit() and len(core) > 12
    return (
        code(core)
        if (is_known or is_labelled or is_grouped or is_long) and not is_measured
        else None
    )


def _ratio(window: Window) -> str | None:
    core = window.at(0).core
    if match := regex.fullmatch(r"(-?)(?:(\d+) )?(\d+)/(\d+)", core):
        whole = f"{cardinal(match[2])}又" if match[2] else ""
        return f"{'负' * len(match[1])}{whole}{cardinal(match[4])}分之{cardinal(match[3])}"
    if regex.fullmatch(rf"{_NUMBER}(?::{_NUMBER})+", core):
        return "比".join(map(number, core.split(":")))
    if match := regex.fullmatch(r"(\d+)-(\d+)", core):
        is_score = regex.search("比分|以$", _behind(window)) and not _is_counted(window)
        return f"{number(match[1])}比{number(match[2])}" if is_score else None
    if match := regex.fullmatch(r"([vV]?)(\d+(?:\.\d+){2,})", core):
        read_part = code if core.count(".") == 3 else number
        return f"{match[1]}{'点'.join(map(read_part, match[2].split('.')))}"
    return None


def _is_counted(window: Window) -> bool:
    if regex.search(r"(?:第\d*|[A-Za-z]|分之)$", _behind(window)):
        return False
    return window.following().core in _MEASURE_WORDS and not _is_before(window, *_NOT_COUNTED)


def _measure(window: Window, text: str, needs_unit: bool = False) -> str | None:
    match = _MEASURE.fullmatch(text)
    if not match or (needs_unit and not match["unit"]):
        return None
    values = [value for value in (match["low"], match["value"]) if value]
    unit = match["unit"] or ""
    if unit in ("%", "‰"):
        share = "百分之" if unit == "%" else "千分之"
        return "到".join("负" * (v[0] == "-") + share + number(v.lstrip("+-")) for v in values)
    name, slash, per = unit.partition("/")
    if unit and (name not in _UNITS or (per and per not in _UNITS)):
        return None
    is_counted = bool(unit) or ("2" in values and _is_counted(window))
    said = "到".join(map(count if is_counted else number, values))
    if "负" in said and (name in ("°C", "°") or (not unit and _is_before(window, "度", "摄"))):
        said = said.replace("负", "" if _behind(window).endswith("零下") else "零下")
    if per:
        return f"每{_UNITS[per]}{said}{_UNITS[name]}"
    return said + _UNITS.get(name, "") + "每" * bool(slash)


def _pieces(text: str) -> str:
    """Sums, model names and codes: "1+2=3", "5G", "CA1234"."""
    is_sum = regex.search(r"[=+*×÷]", text) is not None
    said = ""
    for piece in _PIECE.findall(text):
        if piece.endswith("%") and len(piece) > 1:
            said += "百分之" + number(piece[:-1])
        elif "0" <= piece[0] <= "9":
            is_code = len(piece) > 2 and piece.isdigit() and regex.search("[A-Za-z]$", said)
            said += code(piece) if is_code else number(piece)
        elif piece == "-":
            said += ("减" if said else "负") if is_sum else ("到" if not said else " ")
        elif piece == "/":
            said += "除以" if is_sum else "每" if text.endswith("/") else " "
        else:
            said += _SYMBOLS.get(
                piece, {"~": "到" if said else "约", "#": "", "^": " "}.get(piece, piece)
            )
    return said
