"""Spanish."""

from dataclasses import replace

from serve_app.text.normalize.european.tables.locale import (
    Locale,
    genders,
    in_order,
    nouns,
    pairs,
    words,
)

_SPANISH = Locale(
    language="es",
    rules="es",
    decimal="",
    thousands="",
    says_first_day=False,
    marks=pairs(
        ",=coma; .=punto; @=arroba; -=guion; /=barra; :=dos puntos; +=más; minus=menos; "
        "to score=a; and=y; cents=con; of=de; per times=por; between=entre; #=número; "
        "~ ≈=aproximadamente; <=menos de; >=más de; ±=más o menos; equals=igual a; "
        "multiplied=por; divided=dividido entre"
    )
    | {"_": "guion bajo"},
    months=in_order(
        "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre"
    ),
    short_months=pairs(
        "ene=enero; feb=febrero; mar=marzo; abr=abril; may=mayo; jun=junio; jul=julio; "
        "ago=agosto; sep sept=septiembre; oct=octubre; nov=noviembre; dic=diciembre"
    ),
    weekdays=pairs(
        "lun=lunes; mar=martes; mié=miércoles; jue=jueves; vie=viernes; sáb=sábado; dom=domingo"
    ),
    units=nouns(
        "%=por ciento; km=kilómetro(s); m=metro(s); cm=centímetro(s); mm=milímetro(s); "
        "m^2 m2=metro(s) cuadrado(s); km^2 km2=kilómetro(s) cuadrado(s); "
        "m^3 m3=metro(s) cúbico(s); cm^2=centímetro(s) cuadrado(s); "
        "cm^3 cc=centímetro(s) cúbico(s); ha=hectárea(s):f; kg Kg=kilogramo(s); g gr=gramo(s); "
        "mg=miligramo(s); t=tonelada(s):f; μg mcg=microgramo(s); lb lbs=libra(s):f; oz=onza(s):f; "
        "l L lt=litro(s); ml mL=mililitro(s); cl=centilitro(s); dl dL=decilitro(s); "
        "mmol=milimol(es); UI=unidad(es) internacional(es):f; h hr hrs hs=hora(s):f; "
        "min mins=minuto(s); s seg=segundo(s); ms=milisegundo(s); °=grado(s); "
        "°C=grado(s) Celsius; °F=grado(s) Fahrenheit; W=vatio(s); kW=kilovatio(s); "
        "kWh=kilovatio(s) hora; V=voltio(s); mAh=miliamperio(s) hora; Hz=hercio(s); "
        "MHz=megahercio(s); GHz=gigahercio(s); KB kB=kilobyte(s); MB=megabyte(s); GB=gigabyte(s); "
        "TB=terabyte(s); Mbps=megabit(s) por segundo; Gbps=gigabit(s) por segundo; "
        "kcal=kilocaloría(s):f; mmHg=milímetro(s) de mercurio; dB=decibelio(s); CV=caballo(s); "
        "ud uds=unidad(es):f; lpm=latido(s) por minuto; rpm=revoluci(ón|ones) por minuto:f; "
        "mph=milla(s) por hora:f"
    ),
    currencies=nouns(
        "€ EUR=euro(s); US$ U$S USD=dólar(es); £ GBP=libra(s):f; MXN MX$=peso(s) mexicano(s); "
        "COP=peso(s) colombiano(s); ARS=peso(s) argentino(s); CLP=peso(s) chileno(s); "
        "RD$ DOP UYU=peso(s); S/ PEN=sol(es); R$ BRL=real(es); CHF=franco(s) suizo(s); "
        "JPY=yen(es); ₡ CRC=col(ón|ones); GTQ=quetzal(es); ₲ PYG=guaraní(es)"
    ),
    cents=nouns("euro sol colón=céntimo(s); libra=penique(s)") | {"": nouns("c=centavo(s)")["c"]},
    scales=nouns(
        "mil k K=mil; millón millones M mill=mill(ón|ones); billón billones=bill(ón|ones)"
    ),
    fractions=pairs("1/2=medio; 1/3=un tercio; 2/3=dos tercios; 1/4=un cuarto; 3/4=tres cuartos"),
    halves=pairs("m=medio; f=media"),
    genders=genders(
        m="postre tomate chocolate puente parque bloque deporte corte recorte importe envase "
        "enchufe detalle cable mueble volante té taxi spray yogur sándwich pan plan examen tren "
        "test clic link email mail chat sofá pijama tranvía dentista especialista día mes año "
        "problema programa sistema tema idioma mapa clima síntoma planeta diploma paquete cliente "
        "coche nombre billete bebé café pie lote sobre parche viaje mensaje paciente estudiante "
        "habitante participante asistente hombre hotel dólar sol real país avión camión autobús "
        "análisis trimestre semestre nivel lugar árbol cheque kit informe restaurante turista "
        "cupón menú botón gol rey error millón espectador visitante componente ingrediente aceite "
        "tique ticket euro pack papel",
        f="piel sal miel cárcel vocal postal labor nube fiebre nieve muerte suerte madre variable "
        "especie superficie cruz voz web app tablet radio credencial catástrofe mano foto moto "
        "noche vez parte clase calle llave tarde gente fuente base fase serie mujer flor red ley "
        "imagen dosis suite sede torre nave frase clave señal sucursal pared nuez luz leche carne "
        "ave catedral",
    ),
    endings=genders(
        m="o os or ores aje ajes ete etes ante antes ón ones el eles il iles ín ines",
        f="a as ión iones dad dades tad tades tud tudes",
    ),
    articles=genders(m="el los del al un unos estos este esos", f="la las una unas estas esta"),
    small_words=words(
        "a al ante con de del desde durante e el en entre es era esta este está están estás fue "
        "ha hacia hasta la las le les lo los más me menos mi mis no nos o para pero por porque "
        "que se será si sin son su sus te tu tras u un una y ya como cuando hay tiene sale llega "
        "queda gracias puede después antes luego además también ahora hoy mañana usted allí cada "
        "solo pues mientras"
    ),
    abbreviations=pairs(
        "etc.=etcétera; Ud. Vd. ud.=usted; Uds. Vds.=ustedes; EE._UU. EE.UU. EEUU=Estados Unidos; "
        "a._C. a.C.=antes de Cristo; d._C. d.C.=después de Cristo; S._A. S.A.=ese a; "
        "S._L. S.L.=ese ele; izq. izda. Izq.=izquierda; dcha. der. Dcha.=derecha; s/n=sin número; "
        "Cía.=compañía; aprox.=aproximadamente; máx.=máximo; mín.=mínimo; dto.=descuento; "
        "M.N.=moneda nacional; PVP=precio de venta al público; c/u=cada uno; "
        "RR._HH. RR.HH.=recursos humanos; CDMX=Ciudad de México; lun.=lunes; mié.=miércoles; "
        "jue.=jueves; vie.=viernes; sáb.=sábado; dom.=domingo; y/o=y o; 24/7=veinticuatro siete; "
        "km/h=kilómetros por hora"
    ),
    openers=pairs(
        "Sr.=señor; Sra.=señora; Srta.=señorita; Sres.=señores; Dr.=doctor; Dra.=doctora; "
        "Dña. D.ª Dª=doña; Lic.=licenciado; Lcda.=licenciada; Ing.=ingeniero; Prof.=profesor; "
        "Profa.=profesora; Arq.=arquitecto; Gral.=general; Sta.=santa; Sto.=santo; "
        "Av. Avda. av. avda.=avenida; C/ c/=calle; Pza. Pl.=plaza; Blvd.=bulevar; Col.=colonia; "
        "Ctra.=carretera; Cra. Cr.=carrera; Calz.=calzada; P.° P°=paseo; "
        "Dpto. dpto. Depto. depto.=departamento; Edif.=edificio; Urb.=urbanización; "
        "p._ej. p.ej.=por ejemplo; ej.=ejemplo; vs.=contra; Atte.=atentamente; "
        "C.P. C._P.=código postal; Tel. tel. Tfno. tfno. Tlf. tlf.=teléfono; Cel. cel.=celular; "
        "n.° n° N.° N° núm. Núm. nro. Nro.=número; pág. Pág.=página; págs.=páginas; "
        "Ref. ref.=referencia; Cta. cta.=cuenta"
    ),
    before_number=pairs(
        "No.=número; s. S.=siglo; ext. Ext.=extensión; art. Art.=artículo; cap. Cap.=capítulo; "
        "vol. Vol.=volumen; p.=página; int. Int.=interior; hab. Hab.=habitación; km Km=kilómetro; "
        "CP=código postal; apto. Apto.=apartamento; pta.=puerta; Of. of.=oficina; Cl.=calle"
    ),
    labels=words(
        "número n.° n° núm habitación sala puerta vuelo línea piso planta página capítulo "
        "artículo asiento fila mesa andén vía paso opción nivel tipo fase versión calle carrera "
        "terminal día año s siglo siglos tomo volumen parte acto título grado talla marque pulse "
        "presione oprima ruta canal consultorio oficina ventanilla mundial"
    ),
    code_labels=words(
        "código pedido orden referencia ref reserva pin nip otp token cvv matrícula clave folio "
        "localizador cuenta tarjeta seguimiento guía rastreo confirmación factura póliza "
        "expediente ticket caso incidencia postal c.p cp termina terminada terminado acaba "
        "acabada terminación dígitos dni iban verificación cliente socio serie contrato reporte id"
    ),
    phone_labels=words(
        "teléfono tel tfno tlf móvil celular cel llame llama llamar llámenos llámanos llamando "
        "marque marca whatsapp fax contacto"
    ),
    fillers=words("es el al de del su tu número n.° n° núm no en con siguiente será nuestro"),
    secrets=words("código clave contraseña pin nip otp token localizador folio"),
    copulas=words("es será era"),
    amount_words=words(
        "precio total saldo valor importe coste costo monto límite cantidad descuento"
    ),
    prepositions=words("de del con en por para sin"),
    before_phone=words("el al número"),
    spans=words("segundos minutos horas días semanas meses años"),
    flights=words("vuelo vuelos"),
    results=words("ganó venció perdió empató derrotó goleó victoria derrota empate marcador"),
    leads=words(
        "gana ganan ganó ganaron vence venció pierde perdió perdieron empató victoria derrota "
        "marcador"
    ),
    before_score=words("por"),
    parts=nouns(
        "2=medio(s); 3=tercio(s); 4=cuarto(s); 5=quinto(s); 6=sexto(s); 7=séptimo(s); "
        "8=octavo(s); 9=noveno(s); 10=décimo(s); 11=onceavo(s); 12=doceavo(s); 15=quinceavo(s); "
        "16=dieciseisavo(s); 20=veinteavo(s); 100=centésimo(s)"
    ),
    partitives=words("los las"),
    maths=words(
        "fracción fracciones calcula calcule simplifica simplifique multiplica resuelve ecuación"
    ),
    ratings=words(
        "nota calificación puntuación valoración valoraciones estrellas reseñas opiniones"
    ),
    entering=words(
        "introduzca introduce introducir ingrese ingresa teclee teclea teclear digite digita "
        "escriba escribe"
    ),
    streets=words("calle plaza avenida av avda paseo"),
    day_letters=pairs("L=lunes; M=martes; X=miércoles; J=jueves; V=viernes; S=sábado; D=domingo"),
    day_ranges=pairs("de=a; desde=hasta; entre=y"),
    before_date=words("el del al día fecha lunes martes miércoles jueves viernes sábado domingo"),
    before_time=words("las la"),
    rulers=genders(
        m="felipe carlos juan alfonso fernando luis enrique pablo benedicto pío león pedro jaime "
        "napoleón guillermo jorge eduardo ramsés moctezuma alejandro francisco",
        f="isabel juana catalina maría cleopatra",
    ),
)


def _region(decimal: str, currencies: str) -> Locale:
    return replace(
        _SPANISH,
        decimal=decimal,
        thousands="," if decimal == "." else ".",
        currencies=_SPANISH.currencies | nouns(currencies),
        says_first_day=True,
    )


_PESO, _DOLLAR = "$=peso(s)", "$=dólar(es)"
LOCALES = {
    "es": _SPANISH,
    "es-es": replace(_region(",", _DOLLAR), says_first_day=False),
    "es-419": replace(_SPANISH, says_first_day=True),
    "es-us": replace(_region(".", _DOLLAR), is_day_first=False),
    "es-pe": _region(".", _DOLLAR),
    "es-gt": _region(".", _DOLLAR + "; Q=quetzal(es)"),
    "es-hn": _region(".", _DOLLAR + "; L=lempira(s)"),
    "es-ni": _region(".", _DOLLAR + "; C$=córdoba(s)"),
    "es-bo": _region(",", _DOLLAR + "; Bs=boliviano(s)"),
    "es-ve": _region(",", _DOLLAR + "; Bs=bolívar(es)"),
    **dict.fromkeys(("es-pr", "es-pa"), replace(_region(".", _DOLLAR), is_day_first=False)),
    "es-sv": _region(".", _DOLLAR),
    **dict.fromkeys(("es-mx", "es-do", "es-cu"), _region(".", _PESO)),
    **dict.fromkeys(("es-ar", "es-co", "es-cl", "es-uy"), _region(",", _PESO)),
    **dict.fromkeys(("es-ec", "es-cr", "es-py"), _region(",", _DOLLAR)),
}
