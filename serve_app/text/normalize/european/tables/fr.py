"""French."""

from dataclasses import replace

from serve_app.text.normalize.european.tables.locale import (
    Locale,
    genders,
    in_order,
    nouns,
    pairs,
    words,
)

_FRENCH = Locale(
    language="fr",
    rules="fr",
    thousands="",
    marks=pairs(
        ",=virgule; .=point; @=arobase; -=tiret; /=slash; :=deux-points; +=plus; minus=moins; "
        "to score=à; and cents=et; of=de; per=par; times=fois; between=entre; #=numéro; "
        "~ ≈=environ; <=moins de; >=plus de; ±=plus ou moins; equals=égale; "
        "multiplied=fois; divided=divisé par"
    )
    | {"_": "tiret bas"},
    months=in_order(
        "janvier février mars avril mai juin juillet août septembre octobre novembre décembre"
    ),
    short_months=pairs(
        "janv jan=janvier; févr fév=février; avr=avril; juil juill=juillet; sept=septembre; "
        "oct=octobre; nov=novembre; déc=décembre"
    ),
    weekdays=pairs(
        "lun=lundi; mar=mardi; mer=mercredi; jeu=jeudi; ven=vendredi; sam=samedi; dim=dimanche"
    ),
    units=nouns(
        "%=pour cent; km=kilomètre(s); m=mètre(s); cm=centimètre(s); mm=millimètre(s); "
        "m^2 m2=mètre(s) carré(s); km^2 km2=kilomètre(s) carré(s); m^3 m3=mètre(s) cube(s); "
        "cm^2=centimètre(s) carré(s); cm^3=centimètre(s) cube(s); ha=hectare(s); "
        "kg Kg=kilogramme(s); g=gramme(s); mg=milligramme(s); t=tonne(s):f; lb=livre(s):f; "
        "μg mcg=microgramme(s); l L=litre(s); ml mL=millilitre(s); cl cL=centilitre(s); "
        "dl dL=décilitre(s); mmol=millimole(s):f; UI=unité(s) internationale(s):f; h=heure(s):f; "
        "min mn=minute(s):f; s sec=seconde(s):f; ms=milliseconde(s):f; j=jour(s); °=degré(s); "
        "°C=degré(s) Celsius; °F=degré(s) Fahrenheit; W=watt(s); kW=kilowatt(s); "
        "kWh=kilowattheure(s); V=volt(s); mAh=milliampère(s)-heure; Hz=hertz; MHz=mégahertz; "
        "GHz=gigahertz; Ko ko=kilooctet(s); Mo=mégaoctet(s); Go=gigaoctet(s); To=téraoctet(s); "
        "Mbps=mégabit(s) par seconde; Mbit Mb=mégabit(s); Gbit Gb=gigabit(s); "
        "kcal=kilocalorie(s):f; mmHg=millimètre(s) de mercure; dB=décibel(s); ch=chev(al|aux); "
        "bpm=battement(s) par minute; km/h=kilomètre(s)-heure"
    ),
    currencies=nouns(
        "€ EUR=euro(s); $=dollar(s); US$ $US USD=dollar(s) américain(s); £ GBP=livre(s):f; "
        "CAD $CA=dollar(s) canadien(s); CHF=franc(s) suisse(s); JPY=yen(s); "
        "FCFA XOF=franc(s) CFA; MAD=dirham(s)"
    ),
    cents=nouns("dollar=cent(s); livre=pen(ny|ce)") | {"": nouns("c=centime(s)")["c"]},
    scales=nouns("k K=mille; million millions M=million(s); milliard milliards Md Mds=milliard(s)"),
    fractions=pairs("1/2=un demi; 1/3=un tiers; 2/3=deux tiers; 1/4=un quart; 3/4=trois quarts"),
    halves=pairs("m=un demi; f=une demi"),
    genders=genders(
        m="massage stade grade magazine dimanche kilo centime timbre coffre câble casque disque "
        "téléphone site formulaire problème système programme thème exercice bénéfice dessert "
        "litre titre centre ordre nombre contrôle module musée lycée parapluie incendie comité "
        "été pâté silence meuble immeuble domicile acompte chèque verre rôle vélo jour an mois "
        "euro dollar franc article colis produit comprimé adulte enfant point mètre kilomètre "
        "gramme café compte appel lit vol repas avis siège véhicule exemplaire trimestre semestre "
        "siècle membre groupe degré rendez-vous avion bénévole passager voyageur salarié employé "
        "étudiant patient utilisateur visiteur habitant candidat dossier document fichier lot "
        "train bus plat menu sachet nouveau seul petit grand camion million milliard élève homme "
        "livre mot pays bébé résultat essai aller sac mail e-mail courriel client participant "
        "invité ticket service modèle côté chiffre",
        f="salade soupe tarte glace crêpe bière tisane chaise lampe porte fenêtre lettre boutique "
        "banque marque plaque chose classe course visite suite carafe dent mer tour forêt voix "
        "croix toux peau maman chanson raison saison façon leçon fin loi moto auto radio valeur "
        "chaleur douleur hauteur largeur longueur odeur sœur clef paire robe chemise veste jupe "
        "pomme orange cage nage plainte vente perte liste règle fiche couchette session heure "
        "minute seconde semaine nuit fois personne place chambre page image plage pièce gélule "
        "goutte dose boîte cuillère tasse bouteille commande carte facture table femme étoile "
        "ligne offre tonne année escale valise livraison maison réponse étape salle prise tranche "
        "pilule capsule ampoule clé eau main part fleur erreur couleur seule petite grande "
        "dernière première boisson baguette pizza photo vidéo note copie adresse entreprise ville "
        "rue question calorie demande alerte tâche",
    ),
    endings=genders(
        m="t age eau isme r l c d f g k m p n o i u é",
        f="ion aison té ade ine aille esse euse otte ette ance ence ure ée ie ise ive elle ière",
    ),
    articles=genders(m="le du au un ce", f="la une cette"),
    small_words=words(
        "à a au aux avec ce cette chez dans de des du elle en entre est et il je la le les mais "
        "ne nous on ou par pas plus pour puis que qui sans se sera si sont sous sur un une vers "
        "vos votre vous merci ensuite après avant depuis chaque moins alors c'est bis ter"
    ),
    abbreviations=pairs(
        "etc.=et cetera; av._J.-C.=avant Jésus-Christ; apr._J.-C.=après Jésus-Christ; "
        "env.=environ; max.=maximum; Cie=compagnie; svp SVP s.v.p.=s'il vous plaît; "
        "RDV rdv=rendez-vous; TTC=toutes taxes comprises; HT=hors taxes; et/ou=et ou; lun.=lundi; "
        "ven.=vendredi; sam.=samedi; dim.=dimanche; "
        "24h/24 24/24=vingt-quatre heures sur vingt-quatre; 7j/7 7/7=sept jours sur sept; "
        "24/7=vingt-quatre sept; km/h=kilomètres-heure"
    ),
    openers=pairs(
        "MM.=messieurs; Mme Mme.=madame; Mmes=mesdames; Mlle Mlle.=mademoiselle; Dr Dr.=docteur; "
        "Dre=docteure; Pr Pr.=professeur; Mgr=monseigneur; St St.=saint; Ste=sainte; "
        "av. Av.=avenue; bd Bd bd. boul. Boul. Bd.=boulevard; pl.=place; rte=route; "
        "bât. Bât.=bâtiment; p._ex. p.ex. par_ex.=par exemple; ex.=exemple; cf.=voir; "
        "c.-à-d.=c'est-à-dire; vs vs.=contre; Tél. tél.=téléphone; n° N° n.°=numéro; "
        "Réf. réf.=référence"
    ),
    before_number=pairs(
        "art. Art.=article; chap.=chapitre; vol.=volume; p.=page; no No=numéro; "
        "app. appt appt. apt apt. Apt App.=appartement; BP=boîte postale"
    ),
    labels=words(
        "numéro n° chambre salle porte vol ligne étage page chapitre article siège rang place "
        "table quai voie voiture étape option niveau type phase version terminal tome volume "
        "partie acte titre taille tapez touche guichet appartement bâtiment poste"
    ),
    code_labels=words(
        "code commande référence réf réservation pin dossier compte carte suivi confirmation "
        "facture contrat ticket colis terminant termine finissant chiffres iban vérification "
        "client série identifiant sécurité"
    ),
    phone_labels=words(
        "téléphone tél portable mobile appelez appeler appelez-nous composez joindre fax "
        "contactez-nous rappeler"
    ),
    fillers=words("est le au de du votre ton numéro n° no par suivant sera notre"),
    secrets=words("code pin otp identifiant"),
    copulas=words("est sera était"),
    amount_words=words("prix total solde valeur montant coût plafond nombre réduction postal"),
    prepositions=words("de du avec en par pour sans sous dans"),
    before_phone=words("le au numéro"),
    spans=words("secondes minutes heures jours semaines mois ans"),
    flights=words("vol vols"),
    results=frozenset(),
    leads=words("mène mènent menait gagne gagnent gagné perd perdu victoire défaite score"),
    before_score=words("par"),
    parts=nouns(
        "2=demi(s); 3=tiers; 4=quart(s); 5=cinquième(s); 6=sixième(s); 7=septième(s); "
        "8=huitième(s); 9=neuvième(s); 10=dixième(s); 11=onzième(s); 12=douzième(s); "
        "15=quinzième(s); 16=seizième(s); 20=vingtième(s); 100=centième(s)"
    ),
    partitives=words("des"),
    maths=words(
        "fraction fractions calcule calculez simplifie simplifiez multiplie multipliez équation"
    ),
    ratings=words("note noté notée moyenne étoiles avis"),
    entering=words("saisissez saisis saisir entrez tapez tape taper"),
    streets=frozenset(),
    day_letters=pairs("L=lundi; J=jeudi; V=vendredi; S=samedi; D=dimanche"),
    day_ranges=pairs("du=au; de=à; entre=et"),
    before_date=words("le du au date lundi mardi mercredi jeudi vendredi samedi dimanche"),
    before_time=frozenset(),
    rulers=genders(
        m="louis henri charles françois napoléon philippe paul jean benoît pie léon léopold "
        "albert george georges édouard ramsès jean-paul guillaume",
        f="élisabeth elizabeth catherine marie",
    ),
)
LOCALES = {
    "fr": _FRENCH,
    "fr-fr": replace(_FRENCH, thousands="."),
    "fr-be": replace(_FRENCH, rules="fr_BE", thousands="."),
    "fr-ch": replace(
        _FRENCH, rules="fr_CH", currencies=_FRENCH.currencies | nouns("CHF Fr fr=franc(s)")
    ),
}
