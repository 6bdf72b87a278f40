"""Chinese and Japanese, by kind. The lines are model-labelled."""

import random

import pytest

from serve_app.text.cleaner import clean
from serve_app.text.normalize.han.identify import MAX_AHEAD
from serve_app.text.reader import Reader, say

CHINESE = """
运-20起飞，碳-14测年 | 运二十起飞，碳十四测年
余额-200元，今晚-25℃ | 余额负两百元，今晚零下二十五摄氏度
鲲龙-600 | 鲲龙杠六百
3月1日-3月5日，周一-周五 | 三月一日到三月五日，周一到周五
22:00-次日6:00 | 二十二点到次日六点
120救护车，指数为120，共120元 | 幺二零救护车，指数为一百二十，共一百二十元
4×1.5mm²，3.5m×4m，8cm³ | 四乘一点五平方毫米，三点五米乘四米，八立方厘米
b^2，x²+1=5，4×10⁹/L | b的平方，x的平方加一等于五，四乘十的九次方每升
5-10mg/kg，15mg/kg/次 | 五到十毫克每千克，十五毫克每千克每次
血压135/85，加1/4勺，3/15前 | 血压一百三十五比八十五，加四分之一勺，三月十五日前
0-2不敌对手，按1:10稀释 | 零比二不敌对手，按一比十稀释
比分为25-21、22-25 | 比分为二十五比二十一、二十二比二十五
85折，90后，9秒83 | 八五折，九零后，九秒八三
16号2栋1806，6-2-301 | 十六号二栋幺八零六，六杠二杠三零幺
021-5555 6666，138*5678 | 零二幺五五五五 六六六六，幺三八星号五六七八
京A·88K21，波音737-800 | 京A八八K二幺，波音七三七杠八百
¥25/月，$1.5M，2.8万/㎡ | 二十五元每月，一百五十万美元，二点八万每平方米
Ⅱ型，按#号键，65w快充 | 二型，按井号键，六十五瓦快充
还剩02:35 | 还剩02:35
湖人vs勇士，中国VS日本，用VS开发 | 湖人对勇士，中国对日本，用VS开发
"""
JAPANESE = """
代金は¥31,000です | 代金は三万一千円です
$1億2000万、10,000,000円 | 一億二千万ドル、一千万円
980円/月です | 一か月あたり九百八十円です
06-6123-4567へ | ゼロ六の六一二三の四五六七へ
〒530-0001 北区梅田2-21-1 | 郵便番号五三ゼロのゼロゼロゼロ一 北区梅田二の二十一の一
注文番号は4821です | 注文番号は四八二一です
2026/4/1、3/15(土) | 二千二十六年四月一日、三月十五日(土曜日)
大さじ1/2、それは3/7です | 大さじ二分の一、それは3/7です
9:05〜18:00、10時〜12時 | 九時五分から十八時、十時から十二時
2.5 mL、-3℃、60km/h | 二点五ミリリットル、マイナス三度、時速六十キロメートル
2-1で勝ち、比率は16:9 | 二対一で勝ち、比率は十六対九
第3回、No.1、B1F、119番 | 第三回、ナンバーワン、地下一階、一一九番
物理Ⅰ、数学ⅡB、英語III、ロッキーⅣ | 物理一、数学二B、英語三、ロッキーフォー
売上No.1の店、No.12の札 | 売上ナンバーワンの店、ナンバー十二の札
ファンタジーXIVとモデルX、エリザベスII世 | ファンタジーフォーティーンとモデルX、エリザベス二世
宛先はa-b@example.jpです | 宛先はa ハイフン b アットマーク example ドット jpです
https://example.jp/a20へ | example ドット jp スラッシュ a 二ゼロへ
"""
ROWS = [
    (language, *line.split(" | "))
    for language, lines in (("zh", CHINESE), ("ja", JAPANESE))
    for line in lines.strip().splitlines()
]


@pytest.mark.parametrize(("language", "written", "said"), ROWS)
def test_line(language, written, said):
    assert say(written, language) == said


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("合計200円", "合計二百円"),
        ("本日200名が参加", "本日二百名が参加"),
        ("港区芝2丁目", "港区芝二丁目"),
        ("本日200名顾客", "本日两百名顾客"),
        ("這裡有200人", "這裡有两百人"),
        ("時間200分", "時間200分"),
    ],
)
def test_kanji_are_told_from_chinese(written, said):
    assert say(written, "auto") == said


@pytest.mark.parametrize(
    ("written", "said"),
    [("约10<sup>6</sup>个", "约十的六次方个"), ("是10<sup>-3</sup>米", "是十的负三次方米")],
)
def test_a_power_needs_no_space_before_its_base(written, said):
    assert say(clean(written), "zh") == said


def test_telling_them_apart_waits_for_a_bounded_time():
    assert len(Reader("auto").push("山200" + "山" * (MAX_AHEAD + 1))) > 1
    assert Reader("auto").push("山山山")


@pytest.mark.parametrize("language", ["zh", "ja", "auto"])
def test_any_split_gives_the_same_words(language):
    pieces = [*"0123-~/:.,+×^=%¥$#()， 万円元月日年第折号は時", "120", "2025", "kg", "m²", "USD "]
    rng = random.Random(3)
    for _ in range(300):
        text = "日" + "".join(rng.choices(pieces, k=8))
        whole, split = Reader(language), Reader(language)
        words = [word for char in text for word in split.push(char)] + split.flush()
        assert words == whole.push(text) + whole.flush()
        assert "".join("".join(word.written for word in words).split()) == "".join(text.split())
