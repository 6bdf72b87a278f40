"""Italian."""

from dataclasses import replace

from serve_app.text.normalize.european.tables.locale import (
    Locale,
    genders,
    in_order,
    nouns,
    pairs,
    words,
)

_ITALIAN = Locale(
    language="it",
    rules="it",
    marks=pairs(
        ",=virgola; .=punto; @=chiocciola; -=trattino; /=barra; :=due punti; +=più; minus=meno; "
        "to score=a; and cents=e; of=di; per=al; times=per; between=tra fra; #=numero; ~ ≈=circa; "
        "<=meno di; >=più di; ±=più o meno; equals=uguale a; "
        "multiplied=per; divided=diviso"
    )
    | {"_": "trattino basso"},
    months=in_order(
        "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre "
        "dicembre"
    ),
    short_months=pairs(
        "gen=gennaio; feb=febbraio; mar=marzo; apr=aprile; mag=maggio; giu=giugno; lug=luglio; "
        "ago=agosto; set sett=settembre; ott=ottobre; nov=novembre; dic=dicembre"
    ),
    weekdays=pairs(
        "lun=lunedì; mar=martedì; mer=mercoledì; gio=giovedì; ven=venerdì; sab=sabato; dom=domenica"
    ),
    units=nouns(
        "%=per cento; km=chilometr(o|i); m=metr(o|i); cm=centimetr(o|i); mm=millimetr(o|i); "
        "m^2 m2 mq=metr(o|i) quadrat(o|i); km^2 kmq=chilometr(o|i) quadrat(o|i); "
        "m^3 m3 mc=metr(o|i) cub(o|i); cm^2=centimetr(o|i) quadrat(o|i); "
        "cm^3 cc=centimetr(o|i) cubic(o|i); kg Kg=chil(o|i); g gr=gramm(o|i); mg=milligramm(o|i); "
        "t=tonnellat(a|e):f; μg mcg=microgramm(o|i); l L lt=litr(o|i); ml mL=millilitr(o|i); "
        "cl=centilitr(o|i); dl dL=decilitr(o|i); mmol=millimol(e|i):f; "
        "UI=unità internazional(e|i):f; h=or(a|e):f; min=minut(o|i); s sec=second(o|i); "
        "gg=giorn(o|i); ms=millisecond(o|i); °=grad(o|i); °C=grad(o|i) Celsius; "
        "°F=grad(o|i) Fahrenheit; W=watt; kW=chilowatt; kWh=chilowattora; V=volt; "
        "mAh=milliampereora; Hz=hertz; MHz=megahertz; GHz=gigahertz; KB kB=kilobyte; MB=megabyte; "
        "GB=gigabyte; TB=terabyte; Mbps=megabit al secondo; Gbps=gigabit al secondo; "
        "kcal=chilocalori(a|e):f; mmHg=millimetr(o|i) di mercurio; dB=decibel; CV=cavall(o|i); "
        "pz=pezz(o|i); bpm=battit(o|i) al minuto"
    ),
    currencies=nouns(
        "€ EUR=euro; $ US$ USD=dollar(o|i); £ GBP=sterlin(a|e):f; CHF=franc(o|hi) svizzer(o|i); "
        "JPY=yen"
    ),
    cents=nouns("sterlina=pen(ny|ce)") | {"": nouns("c=centesim(o|i)")["c"]},
    scales=nouns(
        "mila k K=mila; milione milioni mln Mln M=milion(e|i); "
        "miliardo miliardi mld Mld=miliard(o|i)"
    ),
    fractions=pairs("1/2=mezzo; 1/3=un terzo; 2/3=due terzi; 1/4=un quarto; 3/4=tre quarti"),
    halves=pairs("m=mezzo; f=mezza"),
    genders=genders(
        m="bicchiere cameriere dolce pane pesce latte fiore mare ponte dente piede cuore sole tè "
        "bar film computer account link sms ticket autobus taxi kit yogurt spray test weekend "
        "dentista mese problema programma sistema tema clima pianeta cliente nome caffè paziente "
        "studente hotel paese esame trimestre semestre ristorante ospite flacone animale cane "
        "giornale file ordine volume coupon voucher",
        f="lezione stagione regione ragione opinione riunione canzone immagine origine indagine "
        "carne luce pelle febbre madre moglie voce lente torre capitale filiale app password "
        "analisi mano foto moto auto notte parte classe chiave fonte base fase serie rete legge "
        "dose suite sede frase nave mail email città unità",
    ),
    endings=genders(m="o ore ante ale ile iere one r t k l n m p", f="a ione tà trice"),
    articles=genders(m="il lo del al nel dal sul un", f="la della alla nella dalla sulla una"),
    small_words=words(
        "a ad al alla alle allo ai che ci come con da dal dalla dalle del della delle di e è ed "
        "era fino fra gli ha ho i il in la le lo ma meno mi nel nella non o per più può sarà se "
        "senza si sono su sua suo sul ti tra un una arriva grazie dopo prima poi anche oggi "
        "domani ogni solo verso"
    ),
    abbreviations=pairs(
        "ecc. etc.=eccetera; a.C. a._C.=avanti Cristo; d.C. d._C.=dopo Cristo; S.p.A.=esse pi a; "
        "S.r.l.=esse erre elle; ca.=circa; max.=massimo; e/o=e o; lun.=lunedì; mer.=mercoledì; "
        "gio.=giovedì; ven.=venerdì; sab.=sabato; dom.=domenica; km/h=chilometri orari; "
        "24/7=ventiquattro ore su ventiquattro, sette giorni su sette; IVA_incl.=IVA inclusa; "
        "IVA_escl.=IVA esclusa"
    ),
    openers=pairs(
        "Sig. sig.=signor; Sig.ra sig.ra=signora; Sig.na sig.na=signorina; Sigg.=signori; "
        "Dott. dott. Dr. dr.=dottor; Dott.ssa dott.ssa Dr.ssa dr.ssa=dottoressa; "
        "Prof. prof.=professor; Prof.ssa prof.ssa=professoressa; Ing. ing.=ingegner; "
        "Avv. avv.=avvocato; Arch. arch.=architetto; Geom.=geometra; Rag.=ragionier; "
        "On.=onorevole; Egr.=egregio; Gent.=gentile; Gent.ma=gentilissima; Gent.mo=gentilissimo; "
        "Spett. Spett.le=spettabile; P.za P.zza p.za p.zza=piazza; V.le v.le=viale; "
        "C.so c.so=corso; P.le=piazzale; L.go=largo; Loc.=località; ad_es.=ad esempio; "
        "p._es. p.es.=per esempio; es. Es.=esempio; cfr.=confronta; vs.=contro; c/o=presso; "
        "Tel. tel.=telefono; Cell. cell.=cellulare; n.° n° N.° N° nr. Nr. num.=numero; "
        "pag. Pag.=pagina; pagg.=pagine; Rif. rif.=riferimento; cod. Cod.=codice; "
        "P._IVA P.IVA=partita IVA; C.F.=codice fiscale; c/c=conto corrente"
    ),
    before_number=pairs(
        "n. N.=numero; art. Art.=articolo; cap. Cap.=capitolo; vol. Vol.=volume; p.=pagina; "
        "int. Int.=interno; km Km=chilometro"
    ),
    labels=words(
        "numero n n° camera stanza sala porta gate volo linea piano pagina capitolo articolo "
        "posto fila tavolo binario carrozza passo opzione livello tipo fase versione terminal "
        "anno secolo secoli tomo volume parte atto titolo taglia prema premi digiti tasto interno "
        "sportello canale"
    ),
    code_labels=words(
        "codice ordine riferimento rif prenotazione pin otp pratica conto carta tracciamento "
        "spedizione conferma fattura polizza ticket postale cap termina finisce terminante cifre "
        "iban verifica cliente serie contratto iva id"
    ),
    phone_labels=words(
        "telefono tel cellulare cell chiama chiami chiamare chiamaci chiamando contattarci "
        "whatsapp fax verde recapito"
    ),
    fillers=words("è il lo al allo di del della suo tuo numero n n° con in per sarà nostro"),
    secrets=words("codice pin otp password token"),
    copulas=words("è sarà era"),
    amount_words=words("prezzo totale saldo valore importo costo limite quantità sconto"),
    prepositions=words("di del della con col in per senza entro tra fra"),
    before_phone=words("il lo al allo numero"),
    spans=words("secondi minuti ore giorni settimane mesi anni"),
    flights=words("volo voli"),
    results=frozenset(),
    leads=words("vince vincono vinto vinse perde perso conduce vittoria sconfitta punteggio"),
    before_score=words("per"),
    parts=nouns(
        "2=mezz(o|i); 3=terz(o|i); 4=quart(o|i); 5=quint(o|i); 6=sest(o|i); 7=settim(o|i); "
        "8=ottav(o|i); 9=non(o|i); 10=decim(o|i); 11=undicesim(o|i); 12=dodicesim(o|i); "
        "15=quindicesim(o|i); 16=sedicesim(o|i); 20=ventesim(o|i); 100=centesim(o|i)"
    ),
    partitives=words("dei degli delle"),
    maths=words(
        "frazione frazioni calcola calcolare semplifica semplificare moltiplica risolvi equazione"
    ),
    ratings=words("voto votazione punteggio valutazione media preso stelle recensioni"),
    entering=words("inserisci inserisca inserire inserite digita digiti digitare digitate"),
    streets=words("via piazza corso viale largo piazzale"),
    day_letters=pairs("L=lunedì; G=giovedì; V=venerdì; S=sabato; D=domenica"),
    day_ranges=pairs("da=a; dal=al; tra fra=e"),
    before_date=words("il dal al del data giorno lunedì martedì mercoledì giovedì venerdì sabato"),
    before_time=words("alle dalle le ore delle"),
    rulers=genders(
        m="emanuele umberto carlo luigi enrico paolo giovanni benedetto pio leone federico "
        "napoleone giorgio edoardo filippo giulio sisto gregorio clemente alessandro",
        f="elisabetta caterina maria isabella",
    ),
    respellings={"centoott": "centott"},
)
LOCALES = {"it": _ITALIAN, "it-ch": replace(_ITALIAN, decimal="", thousands="")}
