"""English names of units, currencies, symbols and abbreviations."""


def table(text: str) -> dict[str, str]:
    """From "key key=name, key=name"."""
    entries = (entry.strip().partition("=") for entry in text.split(","))
    return {key: name for keys, _, name in entries for key in keys.split()}


# "singular|plural" where an added "s" is wrong.
UNITS = table("""
    mg=milligram, mcg μg ug=microgram, g=gram, kg Kg KG kgs=kilogram, lb lbs=pound, oz=ounce,
    nm=nanometer, μm=micrometer, mm=millimeter, cm=centimeter, m=meter, km Km KM kms=kilometer,
    in=inch|inches, ft=foot|feet, yd yds=yard, mi=mile, ha=hectare, sqft=square foot|square feet,
    ml mL ML=milliliter, dl dL=deciliter, cl=centiliter, l L=liter, gal=gallon, qt=quart,
    tsp=teaspoon, tbsp Tbsp=tablespoon, ns=nanosecond, μs=microsecond, ms=millisecond,
    s sec secs=second, min mins=minute, h hr hrs=hour, wk wks=week, mo mos=month, yr yrs=year,
    mph MPH=mile per hour|miles per hour, kph kmh=kilometer per hour|kilometers per hour,
    mpg MPG=mile per gallon|miles per gallon, rpm RPM=revolution per minute|revolutions per minute,
    bpm BPM=beat per minute|beats per minute, fps FPS=frame per second|frames per second,
    psi PSI=pound per square inch|pounds per square inch, ppm=part per million|parts per million,
    KB kB kb=kilobyte, MB mb=megabyte, GB gb=gigabyte, TB tb=terabyte, PB=petabyte, Mb=megabit,
    Gb=gigabit, KiB=kibibyte, MiB=mebibyte, GiB=gibibyte, px=pixel, MP=megapixel,
    kbps Kbps=kilobit per second|kilobits per second, pcs=piece, pts=point,
    Mbps mbps=megabit per second|megabits per second, hp=horsepower|horsepower,
    Gbps gbps=gigabit per second|gigabits per second, Hz hz=hertz|hertz,
    kHz khz KHz=kilohertz|kilohertz, MHz mhz=megahertz|megahertz, GHz ghz=gigahertz|gigahertz,
    W=watt, kW kw=kilowatt, MW=megawatt, GW=gigawatt, Wh=watt hour, kWh kwh KWh=kilowatt hour,
    MWh=megawatt hour, GWh=gigawatt hour, V=volt, mV=millivolt, kV=kilovolt, mA=milliamp,
    mAh mah=milliamp hour, Ω=ohm, dB db=decibel, cal=calorie, kcal=kilocalorie, kJ=kilojoule,
    Pa=pascal, kPa=kilopascal, hPa=hectopascal, MPa=megapascal, Nm=newton meter, mmol=millimole,
    mmHg=millimeter of mercury|millimeters of mercury, °=degree, %=percent|percent, ¢=cent,
    ‰=per mille|per mille, °C °c=degree Celsius|degrees Celsius,
    °F °f=degree Fahrenheit|degrees Fahrenheit, °N=degree north|degrees north,
    °S=degree south|degrees south, °E=degree east|degrees east, °W=degree west|degrees west,
    bps bp=basis point, IU=international unit, mEq=milliequivalent, cc=C C|C C's, ng=nanogram,
    pg=picogram, μL uL mcL=microliter, μmol umol=micromole, mol=mole, gtt gtts=drop, kt kts kn=knot,
    mIU=milli international unit, lm=lumen, dpi DPI=dot per inch|dots per inch, doz=dozen|dozen,
    ppi PPI=pixel per inch|pixels per inch, Ah=amp hour, mW=milliwatt, kΩ=kilohm, mbar=millibar,
    inHg=inch of mercury|inches of mercury, sqm=square meter, qts=quart, tbs TBSP=tablespoon,
    TiB=tebibyte, Tbps=terabit per second|terabits per second, TWh=terawatt hour, msec=millisecond,
    wpm WPM=word per minute|words per minute, ppb=part per billion|parts per billion,
    mth mths=month, lb-ft=pound foot|pound feet, y/o yo=year old|years old, pp=percentage point,
    LBS=pound, bd BR br bdrm=bedroom|bedroom, ba BA=bath|bath, MG=milligram, OZ=ounce, pkg=package,
    pk=pack|pack
""")
PERIODS = table("""
    d day=day, night=night, week=week, month=month, y year=year, hour=hour, minute=minute,
    second=second, person=person, user=user, seat=seat, share=share, unit=unit, item=item,
    mile=mile, gallon=gallon, pound=pound, head=head, serving=serving, dose=dose,
    min=minute, s sec=second, qtr=quarter, ea=each, sq=square
""")
# "one|several|one hundredth|several hundredths"
CURRENCIES = table("""
    $=dollar|dollars|cent|cents, US$ USD=US dollar|US dollars|cent|cents,
    € EUR=euro|euros|cent|cents, £ GBP=pound|pounds|penny|pence, ¥ JPY=yen|yen,
    ₹ INR Rs=rupee|rupees|paisa|paise, ₩ KRW=won|won, ₽ RUB=ruble|rubles, ₺=lira|lira,
    ₪=shekel|shekels, ₱ MXN=peso|pesos, ₿ BTC=bitcoin|bitcoin, ฿=baht|baht, ₫=dong|dong,
    ₦=naira|naira, CN¥ CNY RMB=yuan|yuan, CHF=Swiss franc|Swiss francs, R$ BRL=real|reais,
    C$ CA$ CAD=Canadian dollar|Canadian dollars|cent|cents,
    A$ AU$ AUD=Australian dollar|Australian dollars|cent|cents,
    NZ$ NZD=New Zealand dollar|New Zealand dollars|cent|cents,
    HK$ HKD=Hong Kong dollar|Hong Kong dollars|cent|cents,
    S$ SGD=Singapore dollar|Singapore dollars|cent|cents
""") | {"USD": "dollar|dollars|cent|cents"}
SCALES = table("""
    k thousand=thousand, m mm mn mil million=million, b bn billion=billion,
    t tn trillion=trillion, lakh=lakh, crore=crore
""")
MONTHS = table("""
    jan january=January, feb february=February, mar march=March, apr april=April, may=May,
    jun june=June, jul july=July, aug august=August, sep sept september=September,
    oct october=October, nov november=November, dec december=December
""")
DAYS = table("""
    Mon=Monday, Tue Tues=Tuesday, Wed=Wednesday, Thu Thur Thurs=Thursday, Fri=Friday,
    Sat=Saturday, Sun=Sunday
""")
# No ordinary word is spelled like these.
ABBREVIATIONS = table("""
    Mr mr=Mister, Mrs mrs=Missus, Jr=Junior, Blvd blvd=Boulevard, Ave=Avenue, Rd=Road, Ln=Lane,
    Ct=Court, Hwy hwy=Highway, Pkwy=Parkway, Expy=Expressway, Mt=Mount, vs Vs=versus,
    etc Etc=et cetera, e.g E.g=for example, i.e I.e=that is, approx Approx=approximately,
    dept Dept=department, govt Govt=government, Ltd=Limited, w/=with, w/o=without,
    misc Misc=miscellaneous, Ph.D PhD=P H D, appt=appointment, Sgt=Sergeant, Capt=Captain,
    Lt=Lieutenant, and/or=and or, 24/7=twenty four seven, 50/50=fifty fifty, 9/11=nine eleven,
    N/A n/a=not applicable, C#=C sharp, F#=F sharp, C++=C plus plus, 401k 401(k=four oh one k,
    tsp=teaspoon, tbsp Tbsp=tablespoon, Ms=Miz, Mx=Mix, Esq=Esquire, Attn attn=attention,
    acct Acct=account, msg=message, msgs=messages, qty Qty=quantity, amt Amt=amount, pmt=payment,
    mgr Mgr=manager, mgmt Mgmt=management, intl Intl Int'l int'l=international, Natl Nat'l=National,
    Appt=appointment, hrs Hrs=hours, mins=minutes, lbs=pounds, pls plz=please, thx Thx=thanks,
    b/c=because, c/o=care of, pkg=package, y/o=year old, A/C a/c=A C, I/O=I O, A/B=A B,
    M-F=Monday to Friday, 24x7=twenty four seven, 24/7/365=twenty four seven three sixty five,
    403(b 403b=four oh three B, 401K=four oh one K, 501(c)(3=five oh one C three,
    49ers=forty niners, 76ers=seventy sixers, K-12=K through twelve, T&Cs=T and C's,
    YoY Y/Y y/y=year over year, QoQ Q/Q=quarter over quarter, MoM m/m M/M=month over month, P/E=P E,
    p.a=per annum, pcm=per calendar month, IoT=I O T, SaaS=sass, Rx=R X, pH=P H, OAuth=oh auth,
    .NET=dot net, ASP.NET=A S P dot net, TL;DR tl;dr=T L D R, BSc B.Sc=B S C, MSc M.Sc=M S C,
    HbA1c=H B A one C, A1c=A one C, SpO2=S P O two, eGFR=E G F R, mRNA=M R N A, WWII=World War two,
    WWI=World War one, npm=N P M, iOS=I O S, 4x4=four by four, 9-1-1=nine one one,
    mph=miles per hour, km/h=kilometers per hour, kWh=kilowatt hours, VS=versus, ETC=et cetera,
    CI/CD=C I C D, TCP/IP=T C P I P, AM/PM=A M P M, k8s K8s=K eight S, W/=with
""")
TITLES = table("""
    Prof=Professor, Gen=General, Sen=Senator, Rep=Representative, Gov=Governor, Col=Colonel,
    Rev=Reverend, Pres=President, Maj=Major, Cpl=Corporal, Pvt=Private, Adm=Admiral, Fr=Father,
    Cmdr Cdr=Commander, Det=Detective, Insp=Inspector, Supt=Superintendent, Hon=Honorable,
    Atty=Attorney, Amb=Ambassador, Asst=Assistant, Drs=Doctors, Msgr=Monsignor, Brig=Brigadier,
    Ofc=Officer, Ft=Fort, Sr=Senior
""")
# These need their full stop.
DOTTED = table("""
    Inc=Incorporated, Corp=Corporation, Co=Company, Assn=Association, Assoc=Associate, ea=each,
    excl=excluding, Incl=including, exp Exp=expires, bal Bal=balance, Rm=Room, wk=week, yr=year,
    Bros=Brothers, Apt=Apartment, Ste=Suite, Univ=University, avg Avg=average, incl=including,
    esp=especially, cf=compare, Mfg=Manufacturing
""")
NUMBER_LABELS = table("""
    no=number, nos=numbers, p=page, pp=pages, fig=figure, figs=figures, vol=volume, ch=chapter,
    ext=extension, tel=telephone, apt=apartment, ste=suite, rm=room, eq=equation, ca=circa,
    est=established, ref=reference, n°=number, pg=page, sec=section, art=article, ver=version
""")
SYMBOLS = table("""
    &=and, +=plus, ×=times, ÷=divided by, <=less than, >=greater than, ≤=less than or equal to,
    ≥=greater than or equal to, ≠=is not equal to, ≈=approximately, ±=plus or minus, @=at,
    %=percent, °=degrees, →=to, ->=to, √=square root of, π=pi, ∞=infinity, §=section, ©=copyright,
    $=dollar, €=euro, £=pound, #=hash, ^=to the power of, +/-=plus or minus, &&=and, ||=or,
    ∑=sum of, ∫=integral of, ∂=partial, ∈=in, ∆=delta, ¶=paragraph, ⇒=implies, ↔=to, ⋅=times, ¥=yen,
    ₹=rupee, ¢=cents, _=underscore, \\=backslash, ++=plus plus, ↑=up, ↓=down, ♯=sharp, ♭=flat,
    ←=from
""") | {"=": "equals", "==": "equals", "===": "equals", "!=": "is not equal to", "=>": "to"}
SYMBOLS |= {"<=": SYMBOLS["≤"], ">=": SYMBOLS["≥"]}
