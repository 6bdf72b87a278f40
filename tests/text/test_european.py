"""Spanish, French, German, Portuguese and Italian. The readings are model-labelled."""

import random
import time

import pytest

from serve_app.text.cleaner import clean
from serve_app.text.normalize.european import numbers
from serve_app.text.normalize.european.tables import LOCALES
from serve_app.text.reader import Reader, say
from serve_app.text.words import MAX_WORD_CHARS

# Each line is "written | said", or one text that stays as it is.
LINES = {
    "es-ES": """
        Son 1.021,05 €. | Son mil veintiún euros con cinco céntimos.
        Hay 21 sillas y 200 mesas. | Hay veintiuna sillas y doscientas mesas.
        El 2/6/2030 a la 1:30. | El dos de junio de dos mil treinta a la una treinta.
        El 1.er año y la 4.ª vez. | El primer año y la cuarta vez.
        Tome 1/2 pastilla de 2,5 mg. | Tome media pastilla de dos coma cinco miligramos.
        Carlos II, s. XVII. | Carlos segundo, siglo diecisiete.
        Su código es 0714. | Su código es cero siete uno cuatro.
        Un pedido de 1250 tornillos. | Un pedido de mil doscientos cincuenta tornillos.
        No. A veces sí.
        Tendrá el código en 12-36 horas. | Tendrá el código en doce a treinta y seis horas.
        El código 12-345 caduca. | El código uno dos, tres cuatro cinco caduca.
        Es 81 ÷ 9 = 9. | Es ochenta y uno dividido entre nueve igual a nueve.
        Su clave de acceso es 4821. | Su clave de acceso es cuatro ocho dos uno.
        Con el código el envío es 1500. | Con el código el envío es mil quinientos.
        El vuelo IB 316 sale. | El vuelo I B tres uno seis sale.
        Abre lun-vie. | Abre de lunes a viernes.
        Suma 1/2 + 3/8. | Suma un medio más tres octavos.
        Son 2/5 de los votos. | Son dos quintos de los votos.
        El 2/5 de 9 a 11. | El dos de mayo de nueve a once.
        Calle Olmo #47. | Calle Olmo número cuarenta y siete.
        Horario: L-S. | Horario: de lunes a sábado.
        Atendemos de L-V. | Atendemos de lunes a viernes.
        Hay tallas M-L y M-S.
        Teclee 4821 ahora. | Teclee cuatro ocho dos uno ahora.
        Ganó a las 18:12. | Ganó a las dieciocho doce.
    """,
    "es-MX": """
        Son $2,100.75. | Son dos mil cien pesos con setenta y cinco centavos.
        Pesa 1.250 kg. | Pesa uno punto doscientos cincuenta kilogramos.
        El 1 de abril a las 4 p. m. | El primero de abril a las cuatro de la tarde.
    """,
    "es-US": "Vence el 04/05/2030.",
    "es": """
        Pesa 1.250 kg y vale $40.
        Mide 1,5 m. | Mide uno coma cinco metros.
    """,
    "fr-FR": """
        Soit 2 071,10 €. | Soit deux mille soixante-et-onze euros et dix centimes.
        Le 1er mai à 21 h 01. | Le premier mai à vingt-et-une heures une.
        Il faut 1 à 2 semaines. | Il faut une à deux semaines.
        Soit 3 M€. | Soit trois millions d'euros.
        M. Blanc lit Charles X. | Monsieur Blanc lit Charles dix.
        Au 04 10 20 30 05. | Au zéro quatre, dix, vingt, trente, zéro cinq.
        Voici 1 zarbe.
        Soit 9 - 2 + 3 = 10. | Soit neuf moins deux plus trois égale dix.
        Ouvert mar-sam. | Ouvert du mardi au samedi.
        Le code du portail est 4821. | Le code du portail est quatre huit deux un.
        Le 1000e jour. | Le millième jour.
        Soit 5x − 2 = 8. | Soit cinq x moins deux égale huit.
        Soit 8 = 2 - 3y. | Soit huit égale deux moins trois y.
        Entrez 304 118 ici. | Entrez trois zéro quatre, un un huit ici.
        Entrez 250 000 ici. | Entrez deux cent cinquante mille ici.
        Calculez 5/6 - 1/6. | Calculez cinq sixièmes moins un sixième.
    """,
    "fr-CH": "Soit CHF 1'090.–. | Soit mille nonante francs.",
    "de-DE": """
        Am 2. Juni um 1:05 Uhr. | Am zweiten Juni um ein Uhr fünf.
        Heute ist der 7. März 1984. | Heute ist der siebte März neunzehnhundertvierundachtzig.
        Mit 1 Karte für 1 Tag. | Mit einer Karte für einen Tag.
        Ca. 3 Mio. € zzgl. USt. | Circa drei Millionen Euro zuzüglich Umsatzsteuer.
        Ringstr. 4, 50667 Köln | Ringstraße vier, fünf null sechs sechs sieben Köln
        Unter Otto III. wuchs es. | Unter Otto dem Dritten wuchs es.
        Ich bin Max.
        Also 3 · 8 = 24. | Also drei mal acht gleich vierundzwanzig.
        Also 8 : 2 = 4. | Also acht geteilt durch zwei gleich vier.
        Also 3·8=24. | Also drei mal acht gleich vierundzwanzig.
        Seite 3 · 8 Fotos | Seite drei · acht Fotos
        Hilfe unter der 116 123. | Hilfe unter der eins eins sechs, eins zwei drei.
        Die 116 123 Gäste. | Die einhundertsechzehntausendeinhundertdreiundzwanzig Gäste.
        Ihr Code für die Tür lautet 4821. | Ihr Code für die Tür lautet vier acht zwei eins.
        Ihr Rückflug EW 7040. | Ihr Rückflug E W sieben null vier null.
        Es war sein 3. Heimsieg. | Es war sein dritter Heimsieg.
        Kiel führt mit 18:15. | Kiel führt mit achtzehn zu fünfzehn.
        Zur Pause stand es 12:11. | Zur Pause stand es zwölf zu elf.
        Er hat mit 21:19 gewonnen. | Er hat mit einundzwanzig zu neunzehn gewonnen.
        Wir führen Sie um 14:12. | Wir führen Sie um vierzehn Uhr zwölf.
        Pause 12:30. | Pause zwölf Uhr dreißig.
        Was sind 2/5 von 30? | Was sind zwei Fünftel von dreißig?
        Note 4/5 von 30 Gästen. | Note vier von fünf von dreißig Gästen.
        Also 2x + 1 = 7. | Also zwei x plus eins gleich sieben.
        Geben Sie 304 118 ein. | Geben Sie drei null vier, eins eins acht ein.
    """,
    "pt-BR": """
        São -R$ 2,50. | São menos dois reais e cinquenta centavos.
        Há 2 vagas e 300 casas. | Há duas vagas e trezentas casas.
        Use 5 mg/2 ml de 6/6h. | Use cinco miligramas por dois mililitros de seis em seis horas.
        No 3º dia fez 30º. | No terceiro dia fez trinta graus.
        Use a_b@c.com. | Use a underline b arroba c ponto com.
        Logo 30 - 4 = 26. | Logo trinta menos quatro igual a vinte e seis.
        Veja 30 - 4 agora. | Veja trinta - quatro agora.
        A senha de acesso é 550183. | A senha de acesso é cinco cinco zero um oito três.
        O valor do token hoje é 1500. | O valor do token hoje é mil e quinhentos.
        Perdeu por 3 x 2 ontem. | Perdeu por três a dois ontem.
        Bahia 1 x 0 Santos | Bahia um a zero Santos
        Ganhou uma foto 3x4 cm. | Ganhou uma foto três por quatro centímetros.
        O voo G3 1402. | O voo G três um quatro zero dois.
        Quanto é 1,5 × 12? | Quanto é um vírgula cinco vezes doze?
        Tem 2 × 3 × 4 m. | Tem dois por três por quatro metros.
        Uma foto 10 × 15. | Uma foto dez por quinze.
        Fica na R. das Flores. | Fica na rua das Flores.
        R. 9 de Julho. | Rua nove de Julho.
        Escrito por R. dos Santos.
        Em Olinda/PE. | Em Olinda, Pernambuco.
        Na Avenida VII de Setembro. | Na Avenida sete de Setembro.
        Com D. Pedro II e D. Leonor. | Com Dom Pedro segundo e Dona Leonor.
        Tome vitamina D. Pedro tomou.
    """,
    "pt-PT": "São 16,19 €. | São dezasseis euros e dezanove cêntimos.",
    "it-IT": """
        Tra 1 ora o 1 sconto. | Tra un'ora o uno sconto.
        Tra 5-10 minuti. | Tra cinque o dieci minuti.
        Servono 2-6 settimane. | Servono da due a sei settimane.
        Per 2-3 persone. | Per due o tre persone.
        Chiuso sab-dom. | Chiuso da sabato a domenica.
        Aperto dal mar-sab. | Aperto dal martedì al sabato.
        Il volo FR 88 parte. | Il volo F R ottantotto parte.
        L'8 aprile alle 9.15. | L'otto aprile alle nove e quindici.
        Pio IX, nel XIX secolo. | Pio nono, nel diciannovesimo secolo.
        Riduci la frazione 4/6. | Riduci la frazione quattro sesti.
        Promosso con 27/30. | Promosso con ventisette su trenta.
        Calcola la media: 27/30. | Calcola la media: ventisette su trenta.
        Caldo, con 28/30 gradi.
    """,
}
CASES = [
    (tag, *(line.strip().split(" | ") * 2)[:2])
    for tag, lines in LINES.items()
    for line in lines.strip().splitlines()
]
PIECES = [
    *"0123456789 .,:-/+#%€$°ºª'()hx\n²٣",
    *("1 ", "21 ", "000 ", "R$ ", "kg", " Mio. ", "z. ", "B. ", "a. m. ", "XIV", "Luis ", "de "),
    *("Uhr ", "código ", "l'", "mayo ", "Mai ", "am ", "n° ", "M. ", "mil ", "9" * 20, "@a.es"),
    *(" = ", " - ", " x ", "÷", "voo ", "Flug ", "LH ", "venceu ", "es "),
    *("2/5 ", "3x ", " × ", "R. ", "D. ", "dos ", "L-S ", "mit ", "16:14 ", "gib ", "rua "),
]


def read(pieces, tag):
    reader = Reader(tag)
    return [word for piece in pieces for word in reader.push(piece)] + reader.flush()


@pytest.mark.parametrize(("tag", "written", "said"), CASES)
def test_reading(tag, written, said):
    assert say(written, tag) == said
    assert read(list(written), tag) == read([written], tag)


@pytest.mark.parametrize(
    ("tag", "kind", "written", "said"),
    [
        ("es", "cardinal", "12005", "doce mil cinco"),
        ("es-MX", "cardinal", "12005", "doce mil cinco"),
        ("es-MX", "cardinal", "2,005", "dos mil cinco"),
        ("es-MX", "cardinal", "$2005", "dos mil cinco pesos"),
        ("es-ES", "cardinal", "2.005", "dos mil cinco"),
        ("pt-BR", "ordinal", "21", "vigésimo primeiro"),
        ("pt-BR", "ordinal", "1200", "1200.º"),
        ("it", "ordinal", "30º", "trentesimo"),
        ("fr", "ordinal", "1200", "1200e"),
        ("de", "digits", "-12,5", "minus eins zwei Komma fünf"),
        ("de", "time", "2:30pm", "vierzehn Uhr dreißig"),
        ("fr", "time", "12:30am", "zéro heure trente"),
    ],
)
def test_say_as(tag, kind, written, said):
    assert say(clean(f'<say-as interpret-as="{kind}">{written}</say-as>'), tag) == said


@pytest.mark.parametrize(
    ("tag", "marked"),
    [
        ("es", "Vive en la Avda. Sol.| Viaja a EE. UU. en mayo.| Tarda 5 min.| Gracias.|"),
        ("fr", "Voici M. Roy.| Il vient le 3 janv. à midi, etc.| Merci.|"),
        ("de", "Am 3. Mai, z. B. im 2. Stock.| Es sind 4.| Das ist inkl. Versand.|"),
        ("pt", "Fale com a Profa. Lia.| Chega em 3 de set. de 2030.|"),
        ("it", "L'avv. Neri è al n. 4.| Grazie.|"),
    ],
)
def test_sentence_ends(tag, marked):
    words = read([marked.replace("|", "")], tag)
    assert " ".join(word.written + "|" * word.ends_sentence for word in words) == marked


@pytest.mark.parametrize("tag", ["es", "fr", "de", "pt", "it"])
def test_plain_words_do_not_wait(tag):
    text = "Le Mans la casa die Tür no mar sale bene. "
    assert "".join(word.text for word in Reader(tag).push(text)) == text


@pytest.mark.parametrize("tag", ["es", "es-MX", "fr", "de", "de-CH", "pt", "it"])
def test_odd_text_is_read_alike_under_any_split(tag):
    chance = random.Random(tag)
    for _ in range(150):
        pieces = chance.choices(PIECES, k=chance.randrange(1, 16))
        text = "".join(pieces)
        whole = read([text], tag)
        assert read(pieces, tag) == whole, text
        assert "".join("".join(word.written for word in whole).split()) == "".join(text.split())


@pytest.mark.parametrize("unit", ["9", "1 ", "100 ", "1. ", "z. ", "€ ", "1-", "XX "])
def test_long_runs_are_released_as_they_come(unit):
    start = time.process_time()
    words = Reader("de").push(unit * 400)
    assert sum(len(word.written) for word in words) >= len(unit.strip()) * 400 - 4 * MAX_WORD_CHARS
    assert time.process_time() - start < 2


@pytest.mark.parametrize("tag", ["es", "fr", "fr-be", "fr-ch", "de", "pt", "pt-pt", "it"])
def test_no_two_values_share_their_words(tag):
    values = {*range(1100), *random.Random(1).sample(range(10**7), 200)}
    assert len({numbers.cardinal(value, LOCALES[tag], "f") for value in values}) == len(values)
