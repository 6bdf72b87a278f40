"""Portuguese."""

from dataclasses import replace

from serve_app.text.normalize.european.tables.locale import (
    Locale,
    genders,
    in_order,
    nouns,
    pairs,
    words,
)

_BRAZIL = Locale(
    language="pt",
    rules="pt",
    marks=pairs(
        ",=vírgula; .=ponto; @=arroba; -=hífen; /=barra; :=dois pontos; +=mais; minus=menos; "
        "to score=a; and cents=e; of=de; per times=por; between=entre; #=número; ~ ≈=cerca de; "
        "<=menos de; >=mais de; ±=mais ou menos; equals=igual a; "
        "multiplied=vezes; divided=dividido por"
    )
    | {"_": "underline"},
    months=in_order(
        "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro"
    ),
    short_months=pairs(
        "jan=janeiro; fev=fevereiro; mar=março; abr=abril; mai=maio; jun=junho; jul=julho; "
        "ago=agosto; set=setembro; out=outubro; nov=novembro; dez=dezembro"
    ),
    weekdays=pairs(
        "seg=segunda; ter=terça; qua=quarta; qui=quinta; sex=sexta; sáb=sábado; dom=domingo"
    ),
    units=nouns(
        "%=por cento; km=quilômetro(s); m=metro(s); cm=centímetro(s); mm=milímetro(s); "
        "m^2 m2=metro(s) quadrado(s); km^2 km2=quilômetro(s) quadrado(s); "
        "m^3 m3=metro(s) cúbico(s); cm^2=centímetro(s) quadrado(s); cm^3=centímetro(s) cúbico(s); "
        "ha=hectare(s); kg Kg=quilo(s); g=grama(s); mg=miligrama(s); t=tonelada(s):f; "
        "μg mcg=micrograma(s); l L=litro(s); ml mL=mililitro(s); cl=centilitro(s); "
        "dl dL=decilitro(s); mmol=milimol(es); UI=unidade(s) internaciona(l|is):f; "
        "h hs hrs=hora(s):f; min=minuto(s); s seg=segundo(s); ms=milissegundo(s); °=grau(s); "
        "°C=grau(s) Celsius; °F=grau(s) Fahrenheit; W=watt(s); kW=quilowatt(s); "
        "kWh=quilowatt(s)-hora; V=volt(s); mAh=miliampere(s)-hora; Hz=hertz; MHz=megahertz; "
        "GHz=gigahertz; KB kB=kilobyte(s); MB=megabyte(s); GB=gigabyte(s); TB=terabyte(s); "
        "Mbps=megabit(s) por segundo; Gbps=gigabit(s) por segundo; kcal=quilocaloria(s):f; "
        "mmHg=milímetro(s) de mercúrio; dB=decib(el|éis); cv=cavalo(s); un=unidade(s):f; "
        "bpm=batimento(s) por minuto; rpm=rotaç(ão|ões) por minuto:f; x=vez(es):f"
    ),
    currencies=nouns(
        "R$ BRL=rea(l|is); € EUR=euro(s); $ US$ USD=dólar(es); £ GBP=libra(s):f; "
        "CHF=franco(s) suíço(s); JPY=iene(s); Kz AOA=kwanza(s)"
    ),
    cents=nouns("libra=p(êni|ence)") | {"": nouns("c=centavo(s)")["c"]},
    scales=nouns(
        "mil k K=mil; milhão milhões mi M=milh(ão|ões); bilhão bilhões bi=bilh(ão|ões); "
        "trilhão trilhões tri=trilh(ão|ões)"
    ),
    fractions=pairs("1/2=meio; 1/3=um terço; 2/3=dois terços; 1/4=um quarto; 3/4=três quartos"),
    halves=pairs("m=meio; f=meia"),
    genders=genders(
        m="lanche tomate chocolate leite parque site link e-mail email chat teste chip check-in "
        "jantar pé sofá pijama dentista motorista telefone nome filme sanduíche balcão colchão "
        "caminhão feijão padrão botijão galão verão plantão dia mês meses problema programa "
        "sistema tema idioma mapa clima sintoma planeta grama miligrama quilograma pacote cliente "
        "bilhete bebê café lote paciente estudante habitante participante homem homens hotel "
        "hotéis real reais dólar país avião aviões cartão cartões item itens exame trimestre "
        "semestre nível níveis lugar andar cheque kit restaurante hóspede cupom cupons botão pão "
        "pães gol grau coração ônibus sachê dente ingrediente volume visitante tablete envelope "
        "limão limões papel",
        f="viagem ordem nuvem carne febre cidade unidade mãe voz capital lente semente corrente "
        "gente pele chance análise mão foto moto noite vez parte classe chave tarde fonte base "
        "fase série mulher flor rede lei dose suíte sede torre frase colher cor dor parede luz "
        "árvore refeição reunião reuniões região regiões questão questões filial filiais equipe "
        "ponte",
    ),
    endings=genders(
        m="o os or ores ante antes ete etes ote otes el il ol om um ar ares",
        f="a as ção ções são sões dade dades gem gens",
        **{"?": "ão ões"},
    ),
    articles=genders(m="o os do dos no nos ao aos pelo um estes", f="as da das na nas à às uma"),
    small_words=words(
        "a à às ao aos as até após com como da das de desde do dos e é em entre era esta está "
        "este foi há já mais mas me menos na nas não no nos o os ou para pela pelo por que se sem "
        "será seu seus sua suas são tem um uma fica sai chega obrigado obrigada pode depois antes "
        "também agora hoje amanhã você cada apenas pois"
    ),
    abbreviations=pairs(
        "etc.=etcétera; Ltda. Lda.=limitada; S.A. S/A=esse á; a.C. a._C.=antes de Cristo; "
        "d.C. d._C.=depois de Cristo; s/n s/n°=sem número; Cia.=companhia; Jr.=Júnior; "
        "aprox.=aproximadamente; máx.=máximo; mín.=mínimo; esq. Esq.=esquerdo; "
        "dto. Dto. dir.=direito; r/c R/C=rés do chão; e/ou=e ou; km/h=quilômetros por hora; "
        "sáb.=sábado; qua.=quarta; qui.=quinta; sex.=sexta; seg.=segunda; a.m.=ao mês; "
        "a.a.=ao ano; 24/7=vinte e quatro por sete"
    ),
    openers=pairs(
        "Sr.=senhor; Sra. Sr.ª=senhora; Srta.=senhorita; Srs.=senhores; Dr.=doutor; "
        "Dra. Dr.ª=doutora; Prof.=professor; Profa. Prof.ª Profª=professora; "
        "Eng. Eng.°=engenheiro; Eng.ª=engenheira; Exmo.=excelentíssimo; Exma.=excelentíssima; "
        "Sta.=santa; Sto.=santo; Av. av.=avenida; Al.=alameda; Pça. Pç.=praça; Rod.=rodovia; "
        "Trav. Tv.=travessa; Estr.=estrada; Jd.=jardim; Ed.=edifício; Depto. depto.=departamento; "
        "p._ex. p.ex.=por exemplo; ex. Ex.=exemplo; vs.=versus; Obs. obs.=observação; "
        "Tel. tel.=telefone; Cel. cel.=celular; n.° n° N.° N° núm.=número; pág. Pág.=página; "
        "págs.=páginas; Ref. ref.=referência; séc. Séc.=século; p/=para; c/=com"
    ),
    before_number=pairs(
        "art. Art.=artigo; cap. Cap.=capítulo; vol. Vol.=volume; p.=página; km Km=quilômetro; "
        "ap. apto. apto Apto. apt. Apto=apartamento; bl. Bl.=bloco; cj. conj.=conjunto; "
        "ag. Ag.=agência; ext.=extensão; n.=número"
    ),
    labels=words(
        "número n.° n° quarto sala porta portão voo linha piso andar página capítulo artigo "
        "assento poltrona fila mesa plataforma passo opção nível tipo fase versão terminal dia "
        "ano século séculos séc tomo volume parte ato título tamanho digite tecle pressione "
        "apartamento apto bloco guichê canal ramal mundial"
    ),
    code_labels=words(
        "código pedido encomenda referência ref reserva pin otp token cvv senha protocolo "
        "localizador conta cartão rastreio rastreamento confirmação fatura apólice processo "
        "chamado postal cep final terminado termina dígitos cpf cnpj nif iban agência verificação "
        "série contrato id"
    ),
    phone_labels=words(
        "telefone tel telemóvel celular cel ligue liga ligar ligando disque whatsapp fax contato "
        "contacto"
    ),
    fillers=words("é o de do da seu sua número n.° n° em com para pelo no será nosso"),
    secrets=words("código senha pin otp token protocolo localizador"),
    copulas=words("é será era"),
    amount_words=words("preço total saldo valor montante custo limite quantidade desconto"),
    prepositions=words("de do da com em no na por para sem"),
    before_phone=words("o ao pelo no número"),
    spans=words("segundos minutos horas dias semanas meses anos"),
    flights=words("voo voos vôo"),
    results=words(
        "venceu venceram vence vencer vencia vencendo ganhou ganharam ganha ganhar perdeu "
        "perderam perde perder perdia perdendo empatou empataram empata empatar bateu derrotou "
        "goleou superou vitória derrota empate goleada placar jogo partida"
    ),
    leads=words("vence venceu venceram ganha ganhou perde perdeu empatou vitória derrota placar"),
    before_score=words("por"),
    parts=nouns(
        "2=meio(s); 3=terço(s); 4=quarto(s); 5=quinto(s); 6=sexto(s); 7=sétimo(s); 8=oitavo(s); "
        "9=nono(s); 10=décimo(s); 11=onze avos; 12=doze avos; 15=quinze avos; 16=dezesseis avos; "
        "20=vinte avos; 100=centésimo(s)"
    ),
    partitives=words("dos das"),
    maths=words(
        "fração frações calcule calcula simplifique simplifica multiplique resolva equação"
    ),
    ratings=words("nota pontuação avaliação avaliações média estrelas"),
    entering=words("digite digita digitar insira inserir introduza tecle informe"),
    streets=words("rua r praça pça avenida av largo travessa alameda"),
    sizes=words(
        "foto fotos tamanho formato medida medidas mede medindo dimensões resolução tela ecrã "
        "imagem tração escala terreno matriz pixels px metros centímetros polegadas"
    ),
    states=pairs(
        "AC=Acre; AL=Alagoas; AP=Amapá; AM=Amazonas; BA=Bahia; CE=Ceará; DF=Distrito Federal; "
        "ES=Espírito Santo; GO=Goiás; MA=Maranhão; MT=Mato Grosso; MS=Mato Grosso do Sul; "
        "MG=Minas Gerais; PA=Pará; PB=Paraíba; PR=Paraná; PE=Pernambuco; PI=Piauí; RJ=Rio de "
        "Janeiro; RN=Rio Grande do Norte; RS=Rio Grande do Sul; RO=Rondônia; RR=Roraima; SC=Santa "
        "Catarina; SP=São Paulo; SE=Sergipe; TO=Tocantins"
    ),
    day_ranges=pairs("de=a; desde=até; entre=e"),
    before_date=words("dia em até de desde data para segunda terça quarta quinta sexta sábado"),
    before_time=words("às à das as"),
    rulers=genders(
        m="pedro joão manuel afonso carlos luís henrique paulo bento pio leão filipe sancho "
        "napoleão jorge eduardo charles fernando josé dinis duarte sebastião miguel",
        f="isabel elizabeth maria catarina leonor amélia teresa ana inês",
    ),
)
_PORTUGAL = replace(
    _BRAZIL,
    rules="pt_PT",
    says_first_day=False,
    marks=_BRAZIL.marks | {"_": "underscore"},
    cents=_BRAZIL.cents | nouns("euro dólar=cêntimo(s)"),
    parts=_BRAZIL.parts | nouns("16=dezasseis avos"),
    states={},
    units=_BRAZIL.units | nouns("km=quilómetro(s); km^2 km2=quilómetro(s) quadrado(s)"),
)
LOCALES = {"pt": _BRAZIL, **dict.fromkeys(("pt-pt", "pt-ao", "pt-mz", "pt-cv"), _PORTUGAL)}
