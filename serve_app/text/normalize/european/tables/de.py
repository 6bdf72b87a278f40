"""German."""

from dataclasses import replace

from serve_app.text.normalize.european.tables.locale import (
    Locale,
    genders,
    in_order,
    nouns,
    pairs,
    words,
)

# Before an amount, "in", "an" and "vor" nearly always take the dative.
DATIVE = words("mit nach seit von zu bei aus ab in an vor unter binnen zwischen")
ACCUSATIVE = words("für um durch gegen ohne auf über bis")
# What follows these verbs is their object, or their subject.
TRANSITIVE = words(
    "habe hast hat haben erhalten erhältst erhält bekommen bekommst bekommt dauert dauern kostet "
    "gib geben buchen bestellen schenken trinken kaufen kosten nehmen nimm brauchen braucht "
    "benötigen benötigt gibt enthält sparen zahlen"
)
LINKING = words("ist sind war waren bleibt bleiben fehlt fehlen beträgt")
GENITIVE = words("innerhalb während wegen")
# The ending of an ordinal after each word. "der" and "ein" also depend on the noun.
ORDINAL_ENDINGS = pairs(
    ""
    "am im vom zum zur beim dem den des einem einen einer ihrem ihren ihrer seinem seinen seiner "
    "meinem meinen meiner unserem unseren unserer deinem deinen deiner jeden jedem jeder diesem "
    "ihres seines unseres=n; "
    "die das ins ans eine ihre seine meine unsere deine jede jedes=e"
)
POSSESSIVES = words("ein ihr sein mein dein unser als")
ORDERED = words(
    "stock etage og ug obergeschoss untergeschoss stockwerk platz klasse jahrhundert jh quartal "
    "geburtstag mal liga bundesliga auflage halbzeit runde spieltag advent bezirk reihe versuch "
    "stelle position tag woche rang generation hochzeitstag jahrestag ausgabe preis mahnung rate "
    "semester jubiläum lebensjahr weltkrieg"
)
BEFORE_YEAR = words(
    "jahr jahre jahres seit ab bis von anno baujahr jahrgang sommer winter herbst frühjahr"
)
CITIES = words(
    "berlin hamburg münchen köln frankfurt stuttgart düsseldorf leipzig dortmund essen bremen "
    "dresden hannover nürnberg bonn wien graz linz salzburg innsbruck zürich bern basel luzern"
)

_GERMAN = Locale(
    language="de",
    rules="de",
    marks=pairs(
        ",=Komma; .=Punkt; @=at; -=Bindestrich; /=Schrägstrich; :=Doppelpunkt; +=plus; "
        "minus=minus; to=bis; score=zu; and=und; cents of=; per=pro; times=mal; between=zwischen; "
        "#=Nummer; ~ ≈=etwa; <=unter; >=über; ±=plus minus; equals=gleich; "
        "multiplied=mal; divided=geteilt durch"
    )
    | {"_": "Unterstrich"},
    months=in_order(
        "Januar Februar März April Mai Juni Juli August September Oktober November Dezember"
    ),
    short_months=pairs(
        "jan=Januar; feb febr=Februar; mär mrz=März; apr=April; jun=Juni; jul=Juli; aug=August; "
        "sep sept=September; okt=Oktober; nov=November; dez=Dezember; jänner=Jänner; feber=Feber"
    ),
    weekdays=pairs(
        "mo=Montag; di=Dienstag; mi=Mittwoch; do=Donnerstag; fr=Freitag; sa=Samstag; so=Sonntag"
    ),
    units=nouns(
        "%=Prozent:n; ‰=Promille:n; km=Kilometer; m=Meter; cm=Zentimeter; mm=Millimeter; "
        "m^2 m2 qm=Quadratmeter; km^2=Quadratkilometer; m^3 m3=Kubikmeter; "
        "cm^2=Quadratzentimeter; cm^3 ccm=Kubikzentimeter; ha=Hektar; kg=Kilogramm:n; g=Gramm:n; "
        "mg=Milligramm:n; t=Tonne(n):f; μg mcg=Mikrogramm:n; l L=Liter; ml mL=Milliliter; "
        "cl=Zentiliter; dl dL=Deziliter; mmol=Millimol:n; IE I.E=Internationale Einheit(en):f; "
        "h Std=Stunde(n):f; min Min=Minute(n):f; s Sek sek=Sekunde(n):f; ms=Millisekunde(n):f; "
        "°=Grad:n; °C=Grad Celsius:n; °F=Grad Fahrenheit:n; W=Watt:n; kW=Kilowatt:n; "
        "kWh=Kilowattstunde(n):f; V=Volt:n; mAh=Milliamperestunde(n):f; Hz=Hertz:n; "
        "MHz=Megahertz:n; GHz=Gigahertz:n; KB kB=Kilobyte:n; MB=Megabyte:n; GB=Gigabyte:n; "
        "TB=Terabyte:n; Mbps=Megabit pro Sekunde:n; Mbit MBit=Megabit:n; Gbit GBit=Gigabit:n; "
        "kcal=Kilokalorie(n):f; mmHg=Millimeter Quecksilbersäule; dB=Dezibel:n; Stk St=Stück:n; "
        "ct Ct=Cent; Rp=Rappen; EL=Esslöffel; TL=Teelöffel; Tbl=Tablette(n):f; hPa=Hektopascal:n"
    ),
    currencies=nouns(
        "€ EUR=Euro; $=Dollar; US$ USD=US-Dollar; £ GBP=Pfund:n; CHF=Schweizer Franken; JPY=Yen"
    ),
    cents=nouns("Franken Schweizer=Rappen; Pfund=Pence") | {"": nouns("c=Cent")["c"]},
    scales=nouns(
        "Tsd=tausend; Million Millionen Mio=Million(en):f; Milliarde Milliarden Mrd=Milliarde(n):f"
    ),
    fractions=pairs(
        "1/2=ein halb; 1/3=ein Drittel; 2/3=zwei Drittel; 1/4=ein Viertel; 3/4=drei Viertel"
    ),
    halves=pairs("m=ein halber; f=eine halbe; n=ein halbes"),
    genders=genders(
        m="salat kaffee tee saft wein kuchen burger apfel teller becher tisch stuhl schlüssel "
        "brief bericht preis betrag rabatt zugang account anschluss router drucker computer "
        "rechner fahrer mitarbeiter teilnehmer benutzer nutzer besucher bewohner spieler partner "
        "lehrer schüler hund mann freund bus halt stopp umstieg aufenthalt besuch kurs test link "
        "klick abend morgen film schein beleg satz wert fall kauf karton sack einsatz zuschlag "
        "bonus laptop tag monat euro cent franken dollar artikel termin platz punkt meter liter "
        "tropfen löffel stock kunde name gast versuch anruf koffer beutel stern bezirk rang "
        "erwachsene arzt zug flug wagen raum schritt fehler eintrag auftrag vertrag gutschein "
        "sitz schluck hub käse gedanke kollege advent weltkrieg sieg erfolg treffer titel "
        "roman auftritt anlauf start triumph",
        f="nummer mutter tochter schwester steuer dauer feier pizza cola frau hand stadt bank "
        "wand tür arbeit schicht app sms kamera regel gabel kartoffel zwiebel packung gebühr "
        "frist auskunft unterkunft wahl person nacht zeit uhr kapsel zahl nachricht mail fahrt "
        "tafel datei antwort liga saison",
        n="bier wasser brot eis menü gericht haus hotel fenster messer rad fahrzeug handy telefon "
        "foto bild dokument formular angebot problem ergebnis exemplar paar baby tier spiel tor "
        "wort thema abo update modell teil pflaster rezept blatt auge interesse gemüse jahr kind "
        "paket stück mal prozent gramm kilo grad zimmer glas ticket konto produkt bett quartal "
        "jahrhundert geschoss stockwerk ei ende gerät auto semester buch og ug gebäude "
        "album rennen turnier finale",
    ),
    endings=genders(
        m="ling ismus ist ant or",
        f="e ung heit keit schaft ion tät ik enz anz ur erin",
        n="chen lein ment eum äum ium",
    ),
    articles={},
    small_words=words(
        "aber alle als am an auf bei bis bitte danach dann danke das dazu der die dies diese dort "
        "du ein eine er es für haben hier ich ihr ihre im in ist kann können leider mit möchten "
        "außerdem also auch da dabei darf den dem doch falls gerne gern heute jetzt kein keine "
        "morgen nun noch sehr sonst sind wird werden weitere wo zur zudem möchtest dein deine "
        "unser unsere anschließend nach oder sie so soll um und vielen von was wenn wie wir zum"
    ),
    abbreviations=pairs(
        "usw.=und so weiter; etc.=et cetera; MwSt. MwSt Mwst. MWST=Mehrwertsteuer; "
        "USt.=Umsatzsteuer; v._Chr.=vor Christus; n._Chr.=nach Christus; Str.=Straße; "
        "u._v._m. u.v.m. uvm.=und vieles mehr; o._Ä. o.Ä. o._ä.=oder Ähnliches; Jh.=Jahrhundert; "
        "OG=Obergeschoss; EG=Erdgeschoss; Hbf. Hbf=Hauptbahnhof; tgl.=täglich; mtl.=monatlich; "
        "p._a. p.a.=pro Jahr; p._P. p.P.=pro Person; und/oder=und oder; "
        "km/h=Kilometer pro Stunde; 24/7=rund um die Uhr; e._V. e.V.=e V; PLZ=Postleitzahl"
    ),
    openers=pairs(
        "z._B. z.B. Z._B. Z.B.=zum Beispiel; d._h. d.h. D._h.=das heißt; "
        "u._a. u.a.=unter anderem; z._T. z.T.=zum Teil; u._U. u.U.=unter Umständen; "
        "i._d._R. i.d.R.=in der Regel; v._a. v.a.=vor allem; z._Hd.=zu Händen; "
        "bzw.=beziehungsweise; ca. Ca.=circa; ggf. Ggf.=gegebenenfalls; evtl. Evtl.=eventuell; "
        "inkl. Inkl.=inklusive; exkl.=exklusive; zzgl.=zuzüglich; abzgl.=abzüglich; "
        "bzgl.=bezüglich; vgl.=vergleiche; max.=maximal; mind. min.=mindestens; "
        "bspw.=beispielsweise; lt.=laut; gem.=gemäß; vs.=versus; Dr.=Doktor; Prof.=Professor; "
        "Dr._med.=Doktor med; "
        "Hr.=Herr; Hrn.=Herrn; Mag.=Magister; Dipl.-Ing.=Diplomingenieur; St.=Sankt; Nr.=Nummer; "
        "Tel.=Telefon; Abt.=Abteilung; geb.=geboren; voraussichtl. vsl.=voraussichtlich; "
        "Kd.-Nr.=Kundennummer; Art.-Nr.=Artikelnummer"
    ),
    before_number=pairs(
        "S.=Seite; Art.=Artikel; Abs.=Absatz; Kap.=Kapitel; Bd.=Band; Zi.=Zimmer; Gl.=Gleis; "
        "§=Paragraf; Whg.=Wohnung; Max.=maximal; Min.=mindestens"
    ),
    labels=words(
        "nummer nr zimmer raum gleis gate flug linie seite kapitel artikel platz reihe tisch "
        "wagen schritt option stufe typ phase version terminal band teil akt größe taste die "
        "schalter absatz abs § ice ic re halle klasse"
    ),
    code_labels=words(
        "code bestellung auftrag referenz buchung pin tan konto karte sendung rechnung ticket "
        "postleitzahl plz endet endung endziffern ziffern iban id vorgang aktenzeichen"
    ),
    phone_labels=words("telefon tel handy mobil hotline fax unter wählen notruf durchwahl"),
    fillers=words("ist lautet lauten die der mit auf nummer nr ihre ihr sie den"),
    secrets=words("code pin tan passwort kennwort"),
    copulas=words("ist lautet war"),
    amount_words=words("preis summe saldo wert betrag guthaben limit anzahl rabatt kontostand"),
    prepositions=words("mit in für von ohne bei beim zum vom binnen"),
    before_phone=words("der die nummer"),
    spans=words(
        "sekunden minuten stunden tage tagen werktage werktagen wochen monate monaten jahre jahren"
    ),
    flights=words("flug flüge fluges flugs flugnummer"),
    results=frozenset(),
    leads=words(
        "führen führt führte führten führung gewinnen gewinnt gewann gewannen gewonnen verlieren "
        "verliert verlor verloren siegt siegte siegten besiegt besiegte schlug unterlag sieg "
        "niederlage endstand spielstand halbzeit halbzeitstand pausenstand"
    ),
    before_score=words("mit es"),
    parts=nouns(
        "2=halb(|e); 3=Drittel; 4=Viertel; 5=Fünftel; 6=Sechstel; 7=Siebtel; 8=Achtel; 9=Neuntel; "
        "10=Zehntel; 11=Elftel; 12=Zwölftel; 15=Fünfzehntel; 16=Sechzehntel; 20=Zwanzigstel; "
        "100=Hundertstel"
    ),
    partitives=words("der aller"),
    maths=words(
        "bruch brüche ergibt ergeben berechne berechnen rechne kürze kürzen addiere multipliziere "
        "gleichung"
    ),
    ratings=words("note bewertung bewertungen bewertet punktzahl sterne rezensionen"),
    entering=words("geben gib gebt tippen tippe"),
    streets=frozenset(),
    day_ranges={},
    before_date=words("am vom zum bis ab dem den der seit"),
    before_time=words("um ab bis gegen von"),
    rulers=genders(
        m="ludwig friedrich wilhelm karl heinrich otto paul benedikt leo pius charles joseph "
        "napoleon georg maximilian ramses johannes",
        f="elisabeth elizabeth katharina maria",
    ),
)
_SWISS = replace(
    _GERMAN,
    rules="de_CH",
    decimal="",
    thousands="",
    currencies=_GERMAN.currencies | nouns("CHF Fr SFr=Franken"),
)
LOCALES = {
    "de": _GERMAN,
    "de-at": replace(_GERMAN, months=["Jänner", *_GERMAN.months[1:]]),
    "de-ch": _SWISS,
    "de-li": _SWISS,
}
