# French, for the espeak-ng voice fr. Symbols ending in _m and _f are masculine and feminine.
spontaneous:
  - "{person} a {handled} {object} {time}"
  - "{time} {person} a {handled} {object}"
  - "{person} {acts} {manner} {place}"
  - "{person} {wants} {cook} {food} {time}"
  - "nous avons {handled} {object} {place}"
  - "{opinion} {person} {acts} {place}"
  - "{person} a vu {animal} {place}"
  - "est-ce que vous allez {cook} {food} {time}"
  - "quand {person} {acts} je deviens {mood}"
  - "il y avait {object} {place}"
person: ["mon {relative_m}", "ma {relative_f}", "notre {relative_m}", "leur {relative_f}", "le {worker_m}",
  "la {worker_f}", "un {worker_m} {mood}"]
relative_m: [père, frère, oncle, cousin, neveu, fils, mari, voisin, copain, collègue, parrain, patron]
relative_f: [mère, sœur, tante, cousine, nièce, fille, femme, voisine, compagne, marraine]
worker_m: [médecin, boulanger, facteur, professeur, plombier, juge, chauffeur, pompier, musicien, peintre, serveur,
  garçon, jardinier, pêcheur, client, libraire]
worker_f: [chanteuse, directrice, pharmacienne, journaliste, coiffeuse, dentiste, vendeuse, cuisinière, secrétaire,
  danseuse]
mood: [joyeux, fatigué, nerveux, fier, curieux, timide, poli, patient, jaloux, inquiet, maladroit, bavard, triste,
  distrait]
handled: [acheté, vendu, trouvé, perdu, lavé, peint, emprunté, porté, réparé, choisi, apporté, caché, mesuré,
  déplacé, emballé, examiné, commandé, rendu, oublié, remarqué, nettoyé, détruit, pris, poussé, utilisé, dessiné,
  livré, gagné, reçu, rangé]
object: ["un {thing_m}", "une {thing_f}", "un {thing_m} {quality_m}", "une {thing_f} {quality_f}", "son {thing_m}",
  "cette {thing_f}"]
thing_m: [fauteuil, miroir, vélo, manteau, panier, livre, coussin, marteau, portefeuille, ordinateur, parapluie,
  jouet, chapeau, couteau, tapis, collier, oreiller, tiroir, violon, casque, peigne, pantalon, tableau, crayon]
thing_f: [chaise, table, veste, guitare, couverture, bouteille, horloge, échelle, valise, chemise, écharpe, cuillère,
  brosse, lampe, boîte, serviette, voiture, assiette, bague, montre, jupe, fourchette]
quality_m: [lourd, neuf, brun, blanc, vert, bleu, ancien, brillant, précieux, léger, rond, gris, "{quality}"]
quality_f: [lourde, neuve, blanche, verte, noire, ancienne, étroite, douce, ronde, "{quality}"]
quality: [rouge, jaune, étrange, fragile, moderne, magnifique, énorme, pratique, solide, sale]
acts: [attend, rit, travaille, danse, dort, siffle, crie, marche, étudie, discute, chante, sourit, chuchote,
  se repose, joue, se plaint, court, parle, écoute, tousse, se promène, déjeune, bricole, réfléchit]
manner: [tranquillement, souvent, toujours, encore, parfois, longtemps, rarement, beaucoup, avec plaisir, sans bruit,
  volontiers]
place: ["dans {room}", "près de {site}", "derrière {site}", "devant {site}"]
room: [la cuisine, le garage, le jardin, la chambre, la cave, le bureau, le couloir, la cour, le grenier, le parc,
  le village, la rue]
site: [l'église, la gare, la bibliothèque, l'école, l'hôpital, la mairie, la piscine, l'usine, l'hôtel, la banque,
  l'université, la poste, la ferme, la rivière, la boucherie, la fontaine]
time: [aujourd'hui, cette semaine, ce matin, ce soir, "{day}", après le repas, avant le dîner, à midi, vers minuit,
  en juin, en juillet, pendant les vacances]
wants: [veut, voudrait, doit, va, peut, espère, préfère, vient de, refuse de, promet de]
cook: [cuisiner, manger, goûter, servir, préparer, chercher, partager, peser, couper, prendre]
food: [du pain, du fromage, du riz, de la soupe, du poulet, du poisson, des haricots, des champignons, des huîtres,
  des nouilles, des saucisses, des pommes, des oranges, des cerises, des légumes, du chocolat, des œufs, du chou,
  des oignons, des biscuits, du jambon, du beurre, des fruits, un gâteau, des crêpes]
animal: [un chien, un chat, un cheval, une chèvre, une souris, un écureuil, un hibou, un pigeon, un lapin,
  des moutons, un cygne, une vache, un renard, une grenouille, un agneau]
opinion: [je crois que, il paraît que, apparemment, on dit que, bien sûr, tu sais que, heureusement, je suppose que]

fixed:
  - "{digits}"
  - "{digits} {digit} {digit}"
  - "{language} {digits}"
  - "{day} {day} {day}"
  - "{day} {day} {day} {day} {day}"
  - "{language} {day} {day} {digit}"
  - "{day} {digits}"
digits: ["{digit} {digit} {digit}", "{digit} {digit} {digit} {digit}", "{digit} {digit} {digit} {digit} {digit}",
  "{digit} {digit} {digit} {digit} {digit} {digit}"]
language: [français]
day: [lundi, mardi, mercredi, jeudi, vendredi, samedi, dimanche]
digit: [zéro, un, deux, trois, quatre, cinq, six, sept, huit, neuf, dix]
