"""The words of the Chinese rules, by kind. `*_BEFORE` are patterns, and `*_AFTER` are words."""

from serve_app.text.normalize.han.context import table

UNITS = table("""
    μg,ug,mcg=微克 ng=纳克 mg=毫克 g=克 kg,KG,Kg=千克 t=吨 lb,lbs=磅 oz=盎司 ct=克拉
    nm=纳米 μm,um=微米 mm=毫米 cm,CM=厘米 dm=分米 m=米 km,KM,Km=公里 ft=英尺 inch=英寸
    mm^2,mm2=平方毫米 cm^2,cm2=平方厘米 dm^2=平方分米 m^2,m2=平方米 km^2,km2=平方千米 ha=公顷
    mm^3,mm3=立方毫米 cm^3,cm3=立方厘米 dm^3=立方分米 m^3,m3=立方米
    μL,μl,uL=微升 ml,mL,ML=毫升 dL,dl=分升 L,l=升
    ns=纳秒 μs=微秒 ms=毫秒 s,sec=秒 s^2=二次方秒 min,mins=分钟 h,hr,hrs=小时
    °C,°c=摄氏度 °F=华氏度 °=度 mW=毫瓦 W=瓦 kW,kw,KW=千瓦 MW=兆瓦 GW=吉瓦 Wh=瓦时
    kWh,kwh,KWh,kW·h=千瓦时 mV=毫伏 V=伏 kV=千伏 mA=毫安 mAh,mah=毫安时 Ah=安时 Ω=欧姆 kΩ=千欧
    Hz,hz=赫兹 kHz=千赫兹 MHz=兆赫兹 GHz=吉赫兹 dB,db=分贝 lm=流明 N·m,Nm=牛米 kN=千牛
    cal=卡 kcal,Kcal=千卡 kJ,KJ=千焦 Pa=帕 hPa=百帕 kPa=千帕 MPa=兆帕 mmHg=毫米汞柱
    mol=摩尔 mmol=毫摩尔 μmol,umol=微摩尔 IU=国际单位 bpm=次每分钟 rpm=转每分钟 mph=英里每小时
    bar=巴 fps=帧每秒 px=像素 w=万
""")
PER_UNITS = UNITS | table("d,day=天 min=分钟")
LETTER_UNITS = frozenset(("KB", "MB", "GB", "TB", "Mbps", "Gbps", "kbps"))
# Letters that are a unit only on a topic: "2A" and "65w" of a charger.
ELECTRIC_UNITS = table("A=安 w=瓦 v=伏")
ELECTRIC_BEFORE = r"(?:电流|电压|功率|额定|输[入出]|充电|快充|\dV).{0,6}"
ELECTRIC_AFTER = "快充 充电 电 插座 的电 的插 空开 灯 保险"
CURRENCIES = table("""
    ¥,RMB,CN¥=元 CNY=人民币 $,US$,USD=美元 €,EUR=欧元 £,GBP=英镑 HK$,HKD=港元 JPY,JP¥=日元
    ₩,KRW=韩元 NT$,TWD=新台币 A$,AU$,AUD=澳元 C$,CA$,CAD=加元 S$,SGD=新加坡元 ฿,THB=泰铢
    CHF=瑞士法郎 ₽,RUB=卢布 ₹,INR=卢比
""")
CURRENCY_AFTER = "元 块 美元 美金 欧元 英镑 港元 港币 日元 韩元 澳元 加元"
SCALES = {"k": 3, "K": 3, "w": 4, "W": 4, "M": 6, "B": 9}
SYMBOLS = table("""
    +=加 ×,*=乘 ÷=除以 <=小于 >=大于 ≤,<==小于等于 ≥,>==大于等于 ≠,!==不等于 ≈=约等于 ==等于
    ±=正负 &=和 √=根号 ∠=角 ∞=无穷大 ~,→,->=到 #= _= |= ^=
""")
ROMAN = table("I=一 II=二 III=三 IV=四 V=五 VI=六")
ROMAN_AFTER = "型 期 级 类 度 代 区 段"

# Before these, 2 is 两.
MEASURE_WORDS = frozenset(
    "个位只条张本件辆台次天周岁人名家种块元角毛杯瓶碗份双"
    "对把支部套间场遍趟倍点秒斤吨米克升页篇首封片颗粒根"
    "座架艘棵朵匹头口句段项门节笔款盒包袋箱晚夜年万亿千百小分公星英美毫厘圈步枚栋所群组声餐顿道轮勺"
    "滴针剂贴喷丸罐桶卷束串盘顶幅册站趟室厅卫居床成寸尺里"
    "亩平立磅瓦伏欧港球局胜负票处样例户批盏扇核行列排"
    "個隻條張輛臺週歲種塊雙對間場點噸頁顆節筆萬億組"
)
COUNTED_AFTER = "单位 日内 工作日 汤匙 茶匙 摄氏 疗程 大 积分"
NOT_COUNTED_AFTER = "年级 分之 年代 次方 小区 分店 公司 站台 列车 部分"
# With these too a number is an amount, and no code.
AMOUNT_AFTER = "多 余 左右 以内 以上 以下 度 积分 字 起 单位 日元 韩元 里程 大卡 折 股 笔 像素"
AMOUNT_BEFORE = (
    r"(?:[额价量数费资入本计共约达于值款薪口金]|超过|[加减乘除]以?|"
    r"增[加长]|减少|[+=×÷])[为是了到至有]?|第"
)
PER_AFTER = "月 日 度 时 期 桌 单 股 学期 季 房 车 千 夜"

CODE_BEFORE = (
    r"(?:电话|電話|手机|手機|座机|传真|热线|专线|拨打|撥打|拨|"
    r"致电|(?<!主)打|呼叫|联系(?:方式)?|客服|号码|號碼|"
    r"[尾单编账帐卡工学房证票序批货型账户队件位保案牌班次列水约诊员病診單編帳]号|"
    r"[單編帳]號|房间|分机|订单|运单|工单|"
    r"[验证密件编代请活权货餐惠换态误形维别验证份禁]码|[證密]碼|"
    r"邮编|航班|车次|车牌|身份证|护照|账户|端口|"
    r"[后末][三四五六\d]位|QQ|PIN|ID|\d转)(?:号码?|数字?)?(?:就?是|为|為|改为|改成)?"
)
CODE_AFTER = (
    "房 室 号房 会议室 教室 病房 包厢 包间 诊室 办公室 "
    "宿舍 国道 省道 路公交 路车 路汽 次列车 次航班 航班 "
    "错误 页面 是您的 是你的 为您的 结尾 开头 热线 客服 电话"
)
ROOM_BEFORE = r"单元|[\dA-Z]号?[楼栋幢座层]"
MAKER_BEFORE = r"波音|空客"
MODEL_BEFORE = (
    r"波音|空客|骁龙|麒麟|天玑|锐龙|酷睿|歼|标致|保时捷|宝马|沪深|错误|报错|返回|[A-Za-z]{2}"
)
EMERGENCY = frozenset(("110", "119", "12306", "12315", "12345", "10086", "10010"))
# Numbers that are names only beside these words.
NAMED_AFTER = {
    "120": "急救 救护 的医 的急 的救 的车 医 到 来 赶 车 指挥 调度 送 和 或 已 马上",
    "122": "报警 交通 事故",
    "114": "查 挂号",
    "985": "高校 大学 院校 工程 和 或 毕业 名校",
    "211": "高校 大学 院校 工程 和 或 毕业 名校",
    "618": "大促 活动 期间 购物 促销 年中 当天",
    "315": "晚会 消费",
    "996": "工作 加班",
    "301": "医院",
}
# A hyphen after these joins a name to its number.
NAME_BEFORE = (
    r"[歼苏图运轰直米安卡教强翔]|米格|伊尔|雅克|东风|红旗|巨浪|鹰击|霹雳|长剑|空警|翼龙|彩虹|"
    r"[碳铀碘钴铯钚氦锶氡镭钾]|介素|欧米伽"
)
SIGN_BEFORE = (
    r"[为是到至了于约温度算加减乘以和与或在有得分额值率润益低高达拔数差幅从成等取设即近下上剩计共]"
)
SCORE_BEFORE = (
    r"(?:比分|比数|战绩|总分|局分|半场|首局|[一二三四五]局|首盘)[^，]{0,6}|(?<![可所])以|战成|打成"
)
SCORE_BEFORE += r"|(?:[分为是]|^)(?:\d+-\d+[，和])+(?<=(?:比分.*|(?:\d+-\d+[，和]){2}))"
SCORE_AFTER = (
    "战胜 击败 获胜 取胜 领先 落后 战平 不敌 负于 惜败 险胜 大胜 完胜 "
    "小胜 胜 逆转 绝杀 赢 输 淘汰 力克 横扫 打平 平局 拿下 告负"
)
RATIO_BEFORE = r"(?:比例|比例尺|配比|比值|比率|赔率|比为|比是)[^，]{0,4}|按|按照"
RATIO_AFTER = "的比例 比例 稀释 兑 配 混合"
RATING_BEFORE = r"(?:评分|得分|打分)[是为]?"
FLOOR_BEFORE = r"大厦|中心|广场|商场|大楼|[座栋]|位于"
BEARINGS = table("N=北纬 S=南纬 E=东经 W=西经")
YEAR_AFTER = "年 届 赛季 财年 学年 款 版 级 春 秋 世界杯 奥运"
DURATION_BEFORE = r"[长高]达|[历持延]续了?|距今约?|已有|超过了?|存在了|历经|将近|寿命[为是]?"
ELAPSED_BEFORE = r"(?:用时|耗时|时长|成绩|配速|还剩|剩余|倒计时)[是为约]?"
DATE_BEFORE = (
    r"(?:日期|生日|截止|截至|定[在于]|将于|改[到在为]|[今明后昨]天|日期?|时间|期至)[是为到]?"
)
SHARE_BEFORE = r"[的占约了剩成之数度量分]|[为是]|进度|完成|不[到足]|超过"
DATE_AFTER = "日 号 前 之前 起 当天 上午 下午 晚上 周 星期 到期 截止 发货 送达 出发 入住 开始"
