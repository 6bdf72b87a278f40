"""The words of the Japanese rules, by kind. `*_BEFORE` are patterns, and `*_AFTER` are words."""

from serve_app.text.normalize.han.context import table

UNITS = table("""
    %=パーセント ‰=パーミル μg,mcg=マイクログラム mg=ミリグラム g=グラム kg,Kg,KG=キログラム t=トン
    lb,lbs=ポンド oz=オンス nm=ナノメートル μm=マイクロメートル mm=ミリメートル cm=センチメートル
    m=メートル km,Km=キロメートル ft=フィート inch=インチ ha=ヘクタール
    mm^2,mm2=平方ミリメートル cm^2,cm2=平方センチメートル m^2,m2=平方メートル
    km^2,km2=平方キロメートル cm^3,cm3=立方センチメートル m^3,m3=立方メートル
    ml,mL=ミリリットル dL,dl=デシリットル L,l=リットル cc=シーシー
    ms=ミリ秒 s,sec=秒 min=分 h,hr=時間 °C,°=度 W=ワット kW=キロワット MW=メガワット Wh=ワット時
    kWh=キロワット時 V=ボルト kV=キロボルト mA=ミリアンペア mAh=ミリアンペアアワー Ω=オーム
    Hz=ヘルツ kHz=キロヘルツ MHz=メガヘルツ GHz=ギガヘルツ dB=デシベル cal=カロリー
    kcal=キロカロリー Pa=パスカル hPa=ヘクトパスカル kPa=キロパスカル MPa=メガパスカル
    mmHg=ミリメートルエイチジー mmol=ミリモル IU=国際単位 KB,kB=キロバイト MB=メガバイト
    GB=ギガバイト TB=テラバイト Mbps=メガビーピーエス Gbps=ギガビーピーエス px=ピクセル
    pt=ポイント rpm=回転毎分
""")
SPEEDS = table("h=時速 min=分速 s=秒速")
CURRENCIES = table("""
    ¥,JPY,JP¥=円 $,USD=ドル US$=米ドル €,EUR=ユーロ £,GBP=ポンド ₩,KRW=ウォン CNY,RMB=人民元
    HK$,HKD=香港ドル A$,AUD=豪ドル NT$,TWD=台湾ドル ฿,THB=バーツ
""")
CURRENCY_AFTER = "円 ドル ユーロ ポンド ウォン 元"
SYMBOLS = table("""
    +=プラス ×,*=かける ÷=わる ==イコール ±=プラスマイナス &=アンド √=ルート ~,→,->=から
    <=小なり >=大なり ≠,!==ノットイコール ≈,≒=約 〒=郵便番号 #= _= |= ^=
""")
# As they are written, with any dot.
ABBREVIATIONS = table("""
    TEL,Tel,tel,℡=電話 FAX,Fax=ファックス vs,VS=対 etc=エトセトラ No=ナンバー Vol,vol=ボリューム
    Ver,ver=バージョン Dr=ドクター Mr=ミスター Ms=ミズ Mrs=ミセス ㈱=株式会社 ㈲=有限会社
""")
# One character in brackets.
WEEKDAYS = frozenset("月火水木金土日")
COMPANIES = table("株=株式会社 有=有限会社")
ROMAN = table("II=二 III=三 IV=四")
ROMAN_AFTER = "型 期 類 度 種 相 章 部 世"
ROMAN_BEFORE = "[学語理史物第]"  # School subjects.
# In titles, which say them in English.
TITLE_NUMERALS = table("""
    I=ワン II=ツー III=スリー IV=フォー V=ファイブ VI=シックス VII=セブン VIII=エイト IX=ナイン
    X=テン XI=イレブン XII=トゥエルブ XIII=サーティーン XIV=フォーティーン XV=フィフティーン
    XVI=シックスティーン
""")
RANKS = table("1=ワン 2=ツー 3=スリー")
ORDINALS = table("1st=ファースト 2nd=セカンド 3rd=サード")

COUNTERS = frozenset(
    "円個本枚人名件回台冊杯匹頭羽歳才年月日時分秒週泊点倍割階"
    "万億兆千度部通箱錠包粒袋席票歩行字社店軒位着足つヶヵ"
)
AMOUNT_AFTER = (
    "ポイント ドル ユーロ キロ メートル グラム マイル ページ 文字 以上 以下 未満 程度 ほど"
)
AMOUNT_BEFORE = r"(?:[額計数量高格金約口]|合わせて)[はがも]?"
CODE_BEFORE = (
    r"(?:番号|コード|ナンバー|電話|携帯|内線|ダイヤル|パスワード|"
    r"口座|普通|当座|型番|品番|便名|末尾|ポート|エラー|"
    r"下\d桁|〒|ID|PIN|TEL|Tel|FAX|No)(?:は|が|の|を|，|は，)?"
)

EMERGENCY = frozenset(("110", "119", "118", "117", "171", "177", "188", "189", "104"))
SCORE_BEFORE = r"(?:スコア|試合|結果|得点|前半|後半|セット)[^，]{0,4}"
SCORE_AFTER = "で勝 で敗 で負 で引 で快勝 で圧勝 で逆転 でリード で破 で下 で完 の勝 の引 の同点"
RATING_BEFORE = r"(?:評価|点数|満足度|スコア)[はが]?"
RATIO_BEFORE = r"(?:比|比率|割合|縮尺|スコア)[はがを]?"
RATIO_AFTER = "の割合 の比 で混 で薄 で希釈"
FRACTION_BEFORE = r"(?:さじ|匙|約|全体の|およそ|残り|確率[はが]?|進捗[はが]?|分の)"
FRACTION_AFTER = (
    "カップ 個 本 枚 錠 量 程度 以下 以上 杯 丁 束 片 袋 "
    "切 玉 サイズ ほど に減 の確率 を占 の人 の量 ずつ ページ"
)
DATE_BEFORE = (
    r"(?:日|期限|納期|締切|締め切り|予定|予約|次回|期間|発送|"
    r"お届け|会議|診察|開催|到着|出発)[^，]{0,4}，?"
)
DATE_AFTER = (
    "まで から 以降 より に発 に到 にお に配 に開 に予 "
    "に変 の予 の午 の朝 の夜 午 発 着 現在 時点 付"
)
PER = table("""
    月=一か月 年=一年 日=一日 週=一週間 人=一人 名=一名 個=一個 回=一回 泊=一泊 時=一時間 分=一分
    秒=一秒 枚=一枚 本=一本 台=一台 件=一件
""")
