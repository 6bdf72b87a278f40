"""Model-labelled lines: each written line, then its reading, indented."""

import pytest
import regex

from serve_app.text.reader import say

ENGLISH = """
Your total is $1,249.99, including $0.75 tax.
  Your total is one thousand two hundred and forty nine dollars ninety nine cents, including
  seventy five cents tax.
The plan is $9.99/month or $99/yr.
  The plan is nine dollars ninety nine cents per month or ninety nine dollars per year.
They lost $1.2B, about €950k and £3.4bn.
  They lost one point two billion dollars, about nine hundred and fifty thousand euros and three
  point four billion pounds.
Expect to pay $20-$30, maybe $1.5-2M.
  Expect to pay twenty to thirty dollars, maybe one point five to two million dollars.
It was a $5 million deal and a $20 bill.
  It was a five million dollar deal and a twenty dollar bill.
That is 50¢, or 20 USD, or EUR 15.50, or 12€.
  That is fifty cents, or twenty dollars, or fifteen euros fifty cents, or twelve euros.
The fee is ¥500 or ₹1,200.
  The fee is five hundred yen or one thousand two hundred rupees.
You owe $1.01 and I owe $100.
  You owe one dollar one cent and I owe one hundred dollars.
It went from $10 to $15 a share.
  It went from ten dollars to fifteen dollars a share.
Revenue hit $3 billion in Q3 2024.
  Revenue hit three billion dollars in Q three twenty twenty four.
Pay $1200 by 12/25 or on 3/15/2024.
  Pay one thousand two hundred dollars by December twenty fifth or on March fifteenth twenty
  twenty four.
We use Python 3.11 and v2.0.1 and iOS 17.4.1.
  We use Python three point eleven and version two point zero point one and I O S seventeen point
  four point one.
It dropped to -3.5 and then .25 or 0.05.
  It dropped to minus three point five and then point two five or zero point zero five.
There are 1500 people and 2024 was good.
  There are one thousand five hundred people and twenty twenty four was good.
The population is 8,336,817 or 1000000 or 12345.
  The population is eight million three hundred thirty six thousand eight hundred and seventeen
  or one million or twelve thousand three hundred and forty five.
I counted 101 dogs, 1,001 cats and 2500.
  I counted one hundred and one dogs, one thousand and one cats and two thousand five hundred.
Rates rose 0.25%, then 10-15%, then -2%, or 5 %.
  Rates rose zero point two five percent, then ten to fifteen percent, then minus two percent,
  or five percent.
See pages 10-12 and ages 18–24, 1990-1995.
  See pages ten to twelve and ages eighteen to twenty four, nineteen ninety to nineteen ninety
  five.
We are open 9am-5pm, Mon-Fri, 9:00-17:00, 9-5.
  We are open nine A M to five P M, Monday to Friday, nine o'clock to seventeen hundred, nine to
  five.
It takes 2 - 3 weeks or 1.5-2 hours.
  It takes two to three weeks or one point five to two hours.
He was 2nd, she was 103rd on the 22nd floor.
  He was second, she was one hundred third on the twenty second floor.
In the 1990s, the '80s and the 2000s, in her 30s.
  In the nineteen nineties, the eighties and the two thousands, in her thirties.
In 2005, 1900, 2000, 1066 and 1905.
  In two thousand five, nineteen hundred, two thousand, one thousand and sixty six and nineteen
  oh five.
Born July 4th, 1776 and died 4 July 1826.
  Born July fourth, seventeen seventy six and died the fourth of July eighteen twenty six.
Meet on Tue, Jan. 5 or Friday, Dec 31st, 2027.
  Meet on Tuesday, January fifth or Friday, December thirty first, twenty twenty seven.
From May 1-3 or May 2025, the 5th of May.
  From May first to third or May twenty twenty five, the fifth of May.
It is 12:00 PM or 7:30pm or 6 a.m. sharp, or 14:45, or 3:00.
  It is twelve P M or seven thirty P M or six A M sharp, or fourteen forty five, or three o'clock.
Come at 9 a.m. Then leave at 10:15 p.m.
  Come at nine A M. Then leave at ten fifteen P M.
Call (415) 555-0134 or +1 415 555 0134 or 555-0134.
  Call (four one five) five five five, zero one three four or plus one, four one five, five five
  five, zero one three four or five five five, zero one three four.
Call +44 20 7946 0958 or 1-800-555-0199 ext. 204.
  Call plus four four, two zero, seven nine four six, zero nine five eight or one, eight zero
  zero, five five five, zero one nine nine extension two zero four.
Dial 911 now. Call us on 415.555.0134.
  Dial nine one one now. Call us on four one five, five five five, zero one three four.
Your PIN is 4821 and your code is 123456.
  Your PIN is four eight two one and your code is one two three four five six.
Your order number is 58213 and order #4471 shipped.
  Your order number is five eight two one three and order number four four seven one shipped.
The ZIP is 94107, in San Francisco, CA 94107.
  The ZIP is nine four one zero seven, in San Francisco, California nine four one zero seven.
Your confirmation code is AB12CD or XJ-4821.
  Your confirmation code is A B one two C D or X J four eight two one.
Your card ending in 1234 was charged.
  Your card ending in one two three four was charged.
Flight UA1234 leaves from gate B12, seat 14C.
  Flight U A one two three four leaves from gate B twelve, seat fourteen C.
Flight 447 and room 204 and room 1205.
  Flight four forty seven and room two oh four and room twelve oh five.
Your order is 58.
  Your order is fifty eight.
Your verification code: 482 913.
  Your verification code: four eight two, nine one three.
Drive 60 mph for 1 km or 100 km/h for 2.5 mi.
  Drive sixty miles per hour for one kilometer or one hundred kilometers per hour for two point
  five miles.
It weighs 1 lb, 3.5kg or 12 oz. in all.
  It weighs one pound, three point five kilograms or twelve ounces in all.
It is -5°F or 72 °F or 20° or 98.6°F or 25 ℃.
  It is minus five degrees Fahrenheit or seventy two degrees Fahrenheit or twenty degrees or
  ninety eight point six degrees Fahrenheit or twenty five degrees Celsius.
He is 6 ft 2 in tall, or 5'10".
  He is six feet two inches tall, or five feet ten inches.
The flat is 85 m² or 900 sq ft.
  The flat is eighty five square meters or nine hundred square feet.
Take 5-10 mg/kg every 4 hrs for 1 wk.
  Take five to ten milligrams per kilogram every four hours for one week.
Wait 30s or 200ms or ~5 min.
  Wait thirty seconds or two hundred milliseconds or about five minutes.
Open 24/7, rated 4.5/5, BP 120/80.
  Open twenty four seven, rated four point five out of five, B P one hundred and twenty over
  eighty.
Mr. and Mrs. Smith met Ms. Lee and Prof. Kim.
  Mister and Missus Smith met Miz Lee and Professor Kim.
St. Louis is on Main St. near 5th Ave. and Mt. Hood.
  Saint Louis is on Main Street near fifth Avenue and Mount Hood.
It is No. 5 vs. No. 7, i.e. a draw, etc.
  It is number five versus number seven, that is a draw, et cetera.
She lives at 221 Baker St., Apt. 4B.
  She lives at two twenty one Baker Street, apartment four B.
The U.S. and the UK, Acme Inc. and John Jr. agreed.
  The U S and the U K, Acme Incorporated and John Junior agreed.
Mail john.doe42@gmail.com or see www.example.co.uk/help-center.
  Mail john dot doe four two at gmail dot com or see W W W dot example dot co dot U K slash help
  dash center.
Go to example.com/a?b=1 or open report_v2.pdf.
  Go to example dot com slash A question mark B equals one or open report underscore V two dot P D
  F.
So 5 + 3 = 8, 10 - 4 = 6, 8 / 2 = 4, 3 x 4 = 12, 2^10, x².
  So five plus three equals eight, ten minus four equals six, eight divided by two equals four,
  three times four equals twelve, two to the power of ten, x squared.
We are #1 in R&D at AT&T with C# and snake_case.
  We are number one in R and D at A T and T with C sharp and snake underscore case.
It is >50% or <$5 or ≥ 18, 3x faster, 10k users, 50+ items.
  It is greater than fifty percent or less than five dollars or greater than or equal to
  eighteen, three times faster, ten thousand users, fifty plus items.
A 5-year-old and a 10-minute walk, COVID-19, GPT-4, MP3, 3D, 4K, 5G.
  A five year old and a ten minute walk, COVID nineteen, G P T four, M P three, three D, four K,
  five G.
The score was 3-2 and the ratio is 16:9.
  The score was three to two and the ratio is sixteen to nine.
No, May I help US in the sun? He sat. Sun is up. I am in.
  No, May I help us in the sun? He sat. Sun is up. I am in.
World War II and Henry VIII and Chapter IV.
  World War two and Henry the eighth and Chapter four.
It was 2 in the morning and 1 in 5 people agreed.
  It was two in the morning and one in five people agreed.
The ﬁrst—and last—time… it’s “fine”.
  The first - and last - time... it's "fine".
Ask the Dr. about it. See Dr. Patel on Oak Dr. Then go home.
  Ask the Doctor about it. See Doctor Patel on Oak Drive. Then go home.
Set it to 350°F for 25-30 minutes.
  Set it to three hundred and fifty degrees Fahrenheit for twenty five to thirty minutes.
About 2.5 million people and 1.2M views.
  About two point five million people and one point two million views.
It costs $0.99 each, $5.5, $1,000,000 or $12.00.
  It costs ninety nine cents each, five dollars fifty cents, one million dollars or twelve
  dollars.
The meeting is on 03/04/2025 at 10:00 AM EST.
  The meeting is on March fourth twenty twenty five at ten A M E S T.
Your ticket is INC0012345 and the IP is 192.168.1.1.
  Your ticket is I N C zero zero one two three four five and the I P is one nine two dot one six
  eight dot one dot one.
Gas is $3.459/gal, and it is 0°C, 1.0 kg.
  Gas is three point four five nine dollars per gallon, and it is zero degrees Celsius, one
  point zero kilograms.
Version 3.10 needs 2 m of cable and 5 L of water.
  Version three point ten needs two meters of cable and five liters of water.
Your account number is 12345678 and tracking number 1Z999AA10123456784.
  Your account number is one two three four five six seven eight and tracking number one Z nine
  nine nine A A one zero one two three four five six seven eight four.
Your refund of $47.05 will arrive in 5–7 business days.
  Your refund of forty seven dollars five cents will arrive in five to seven business days.
The house sold for $450K, down from $1.1 million.
  The house sold for four hundred and fifty thousand dollars, down from one point one million
  dollars.
Tickets run £25–£40 per person.
  Tickets run twenty five to forty pounds per person.
It costs €0.50, or 99p, or US$20, or 5 dollars.
  It costs fifty cents, or ninety nine pence, or twenty U S dollars, or five dollars.
Shipping is $5 for orders under $50.
  Shipping is five dollars for orders under fifty dollars.
We lost -$1,200.50 and -€3.
  We lost minus one thousand two hundred dollars fifty cents and minus three euros.
The price is 19.99 USD today.
  The price is nineteen dollars ninety nine cents today.
A salary of $80k-$100k is typical.
  A salary of eighty thousand to one hundred thousand dollars is typical.
The budget is $2 bn or £1m.
  The budget is two billion dollars or one million pounds.
Upgrade from 1.9 to 2.0.0-beta or macOS 14.2.
  Upgrade from one point nine to two point zero point zero beta or mac O S fourteen point two.
We sold 10,000 units and 250000 parts.
  We sold ten thousand units and two hundred fifty thousand parts.
There were 1200 in the hall and 3000 outside.
  There were one thousand two hundred in the hall and three thousand outside.
It is 100% safe and 0.5% fat, up +3%.
  It is one hundred percent safe and zero point five percent fat, up plus three percent.
Kids aged 5-12 pay half, 100-200 guests, 1,000-2,000 words.
  Kids aged five to twelve pay half, one hundred to two hundred guests, one thousand to two
  thousand words.
It is our 50th year and his 1st, the 21st century.
  It is our fiftieth year and his first, the twenty first century.
Between 1914 and 1918, and by 2050, since 2008.
  Between nineteen fourteen and nineteen eighteen, and by twenty fifty, since two thousand
  eight.
The 2024 results beat the 2010s and the mid-1800s.
  The twenty twenty four results beat the twenty tens and the mid eighteen hundreds.
Your visit is on Monday, June 3rd at 2:30 p.m.
  Your visit is on Monday, June third at two thirty P M.
It ends Sept. 30, 2026, or 30th September.
  It ends September thirtieth, twenty twenty six, or the thirtieth of September.
The deadline is 2026-01-05 or 1/5/26 or 31/12/2025.
  The deadline is January fifth twenty twenty six or January fifth twenty six or the thirty
  first of December twenty twenty five.
Oct 31 is Halloween and December 25 is a holiday.
  October thirty first is Halloween and December twenty fifth is a holiday.
Wake at 6:00 a.m. and sleep at 11 PM.
  Wake at six A M and sleep at eleven P M.
Lunch is 12-1 pm, or from 12:30 to 1:15.
  Lunch is twelve to one P M, or from twelve thirty to one fifteen.
The train leaves at 18:05 or 07:30.
  The train leaves at eighteen oh five or seven thirty.
Reach us at 800-555-1234 or 212 555 0188.
  Reach us at eight zero zero, five five five, one two three four or two one two, five five
  five, zero one eight eight.
Text 55512 or call +1-202-555-0143.
  Text five five five one two or call plus one, two zero two, five five five, zero one four
  three.
My number is 4155550134.
  My number is four one five five five five zero one three four.
Your one-time code is 7392.
  Your one-time code is seven three nine two.
The passcode is 1234, PIN: 0000, OTP 998877.
  The passcode is one two three four, PIN: zero zero zero zero, O T P nine nine eight eight seven
  seven.
Use code SAVE20 at checkout.
  Use code save two zero at checkout.
Order 100234 has shipped to 1600 Pennsylvania Ave NW, Washington, DC 20500.
  Order one zero zero two three four has shipped to sixteen hundred Pennsylvania Avenue Northwest,
  Washington, D C two zero five zero zero.
Your booking reference is 8841-2290.
  Your booking reference is eight eight four one, two two nine zero.
Enter 839201 to verify.
  Enter eight three nine two zero one to verify.
The code is 2024.
  The code is two zero two four.
Run 5km in 25 min at 12 km/h.
  Run five kilometers in twenty five minutes at twelve kilometers per hour.
It holds 1 L or 500 ml or 1 gal or 8 fl oz.
  It holds one liter or five hundred milliliters or one gallon or eight fluid ounces.
The file is 1 MB, 2.5GB, or 512 KB.
  The file is one megabyte, two point five gigabytes, or five hundred and twelve kilobytes.
It is 1°F or -1°C or 70-75°F or 90 degrees F.
  It is one degree Fahrenheit or minus one degree Celsius or seventy to seventy five degrees
  Fahrenheit or ninety degrees Fahrenheit.
The screen is 27" or 13.3-inch, 1920x1080 at 60Hz.
  The screen is twenty seven inches or thirteen point three inch, nineteen twenty by ten eighty
  at sixty hertz.
He is 180cm and 75 kg, 165 lbs.
  He is one hundred and eighty centimeters and seventy five kilograms, one hundred and sixty
  five pounds.
It moves at 9.8 m/s² or 3 m/s.
  It moves at nine point eight meters per second squared or three meters per second.
Dr. Smith Jr. works at St. Mary's on Park Blvd.
  Doctor Smith Junior works at Saint Mary's on Park Boulevard.
Go to 10 Downing St. in London, approx. 2 mi.
  Go to ten Downing Street in London, approximately two miles.
Cats vs dogs, e.g., lions, etc. The end.
  Cats versus dogs, for example, lions, et cetera. The end.
See Fig. 3, p. 12, Vol. 2 and no. 4.
  See figure three, page twelve, volume two and number four.
At 10 AM Dr. Lee will call.
  At ten A M Doctor Lee will call.
Email support@my-company.io or first_last@uni.edu.
  Email support at my dash company dot I O or first underscore last at uni dot E D U.
Visit https://docs.python.org/3/library/ or openai.com.
  Visit docs dot python dot org slash three slash library or openai dot com.
It is 50/50, Q&A @ 5, ±2, 5+5=10.
  It is fifty fifty, Q and A at five, plus or minus two, five plus five equals ten.
The US will sit in, am I right? Mar is Jan's. It is a must.
  The U S will sit in, am I right? Mar is Jan's. It is a must.
I said no. 5 people left. Sat on it. May we? March on.
  I said no. five people left. Sat on it. May we? March on.
I will go w/ you, OK? A.I. is here, a.k.a. magic.
  I will go with you, okay? A I is here, A K A magic.
It took 1 hr 30 min, 2h, 45 sec, 1.5 hrs.
  It took one hour thirty minutes, two hours, forty five seconds, one point five hours.
It is 20 USD, or 3.50 EUR, for 1 2/3 days.
  It is twenty dollars, or three euros fifty cents, for one and two thirds days.
"""
CHINESE = """
今天是2024年10月1日，气温-5℃到3℃。
  今天是二零二四年十月一日，气温零下五摄氏度到三摄氏度。
温度在20-25℃之间，湿度 65%，风速3m/s。
  温度在二十到二十五摄氏度之间，湿度 百分之六十五，风速每秒三米。
第2名得了2分，2月2日下午2点，2楼，2年级，等了2小时。
  第二名得了两分，二月二日下午两点，二楼，二年级，等了两小时。
价格是¥1,299.00，优惠了200元，共$2.5万。
  价格是一千二百九十九元，优惠了两百元，共二点五万美元。
请拨打400-800-1234或010-12345678，报警打110。
  请拨打四零零八零零幺二三四或零幺零幺二三四五六七八，报警打幺幺零。
您的验证码是481920，订单号：20240315001。
  您的验证码是四八幺九二零，订单号：二零二四零三幺五零零幺。
会议 9:05 开始，14:00-15:30 结束，2:00 吃饭。
  会议 九点零五分 开始，十四点到十五点三十分 结束，两点 吃饭。
比分是3:2，比例为16:9，占3/4。
  比分是三比二，比例为十六比九，占四分之三。
iPhone 15 Pro 有 256GB，支持5G，重 187 g。
  iPhone 十五 Pro 有 两百五十六GB，支持五G，重 一百八十七克。
我有 2 个孩子，12个苹果，22岁，2000元，2200人，20000块。
  我有 两 个孩子，十二个苹果，二十二岁，两千元，两千二百人，两万块。
需要3-5天，或2~3周，增长10%-20%。
  需要三到五天，或两到三周，增长百分之十到百分之二十。
圆周率约3.14，版本2.10.3，1+1=2。
  圆周率约三点一四，版本二点十点三，一加一等于二。
请发邮件到help@example.com，或访问www.example.cn。
  请发邮件到help at example 点 com，或访问WWW 点 example 点
  cn。
航班CA1234，G102次列车，房间号1208，住在302室。
  航班CA幺二三四，G幺零二次列车，房间号幺二零八，住在三零二室。
1998年到2008年，10年了，90年代，80后，5000年历史。
  一九九八年到二零零八年，十年了，九十年代，八零后，五千年历史。
时速120km/h，面积89.5m²，身高1.75m，2kg。
  时速每小时一百二十公里，面积八十九点五平方米，身高一点七五米，两千克。
他的手机号是138 0013 8000。
  他的手机号是幺三八 零零幺三 八零零零。
售价99.9元，约2万人，2.5亿，120元，119个。
  售价九十九点九元，约两万人，二点五亿，一百二十元，一百一十九个。
“你好！”他说：“再见。”
  "你好！他说："再见。
日期2025-03-04，零下3度，-10度，-3%。
  日期二零二五年三月四日，零下三度，零下十度，负百分之三。
这件衣服¥199，打8折，省了39.8元。
  这件衣服一百九十九元，打八折，省了三十九点八元。
明天8:30出发，晚上20:00到，12月25号回。
  明天八点三十分出发，晚上二十点到，十二月二十五号回。
气温为-12°C，体温36.5℃，湿度80%。
  气温为零下十二摄氏度，体温三十六点五摄氏度，湿度百分之八十。
我等了2天，买了2斤肉，2瓶水，2号线，2路车，第2次。
  我等了两天，买了两斤肉，两瓶水，二号线，二路车，第二次。
电话：021-6234-5678，手机 13912345678。
  电话：零二幺六二三四五六七八，手机 幺三九幺二三四五六七八。
客服热线95588，取件码3-2-1015，邮编100080。
  客服热线九五五八八，取件码三杠二杠幺零幺五，邮编幺零零零八零。
距离1.5km，重500g，容量250ml，功率2000W。
  距离一点五公里，重五百克，容量两百五十毫升，功率两千瓦。
利率3.85%，上涨了2.5个百分点，约1/3的人。
  利率百分之三点八五，上涨了二点五个百分点，约三分之一的人。
他生于1985年6月，今年39岁，2024-2025学年。
  他生于一九八五年六月，今年三十九岁，二零二四到二零二五学年。
门票$20，或€15，共计1,250,000元。
  门票二十美元，或十五欧元，共计一百二十五万元。
用Python 3.11和GPT-4写了200行，Windows 11系统。
  用Python 三点一一和GPT 四写了两百行，Windows 十一系统。
还有2分钟，2个月，2周，2位，12点，2.2米，102个。
  还有两分钟，两个月，两周，两位，十二点，二点二米，一百零二个。
2020年代，21世纪，3-5℃，-5~3℃，100km/h。
  二零二零年代，二十一世纪，三到五摄氏度，零下五到三摄氏度，每小时一百公里。
请在2点30分到2楼201会议室。
  请在两点三十分到二楼二零幺会议室。
"""


def rows(table: str, language: str) -> list[tuple[str, str, str]]:
    entries = regex.findall(r"(?m)^(\S.*)\n((?:  .*\n)+)", table)
    return [(language, written, said) for written, said in entries]


@pytest.mark.parametrize(("language", "written", "said"), rows(ENGLISH, "en") + rows(CHINESE, "zh"))
def test_line(language, written, said):
    spoken = say(written, language)
    if language == "zh":
        spoken, said = "".join(spoken.split()), "".join(said.split())
    assert spoken == " ".join(said.split())
