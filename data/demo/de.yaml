# German, for the espeak-ng voice de. Symbols ending in _m, _f and _n go by gender; objects are accusative.
spontaneous:
  - "{person} hat {time} {object} {handled}"
  - "{time} hat {person} {object} {handled}"
  - "{person} {acts} {manner} {place}"
  - "{person} {wants} {time} {food} {cook}"
  - "wir haben {place} {object} {handled}"
  - "{opinion} {person} {place} {acts}"
  - "{person} hat {place} {animal} gesehen"
  - "warum {wants} {person} {food} {cook}"
  - "wenn {person} {acts} werde ich {mood}"
  - "{place} gibt es {time} {food} und {food}"
person: ["mein {relative_m}", "meine {relative_f}", "unser {relative_m}", "ihre {relative_f}", "der {worker_m}",
  "die {worker_f}", "der {mood}e {worker_m}"]
relative_m: [Vater, Bruder, Onkel, Neffe, Sohn, Mann, Nachbar, Freund, Kollege, Enkel, Schwager, Großvater]
relative_f: [Mutter, Schwester, Tante, Nichte, Tochter, Frau, Nachbarin, Freundin, Oma, Chefin]
worker_m: [Arzt, Bäcker, Lehrer, Bauer, Richter, Fahrer, Maler, Kellner, Junge, Gärtner, Koch, Schüler, Metzger,
  Pfarrer, Tischler, Jäger]
worker_f: [Sängerin, Ärztin, Studentin, Verkäuferin, Journalistin, Anwältin, Pilotin, Köchin, Tänzerin, Apothekerin]
mood: [fröhlich, nervös, stolz, neugierig, schüchtern, höflich, geduldig, hungrig, eifersüchtig, ängstlich, traurig,
  wütend, fleißig, faul]
handled: [gekauft, verkauft, gefunden, verloren, gewaschen, bemalt, geliehen, getragen, repariert, ausgesucht,
  gebracht, versteckt, gemessen, verpackt, geprüft, bestellt, vergessen, bemerkt, geputzt, zerstört, genommen,
  geschoben, benutzt, gezeichnet, geliefert, gewonnen, bekommen, verschenkt, bewundert, bezahlt]
object: ["den {thing_m}", "die {thing_f}", "das {thing_n}", "einen {quality}en {thing_m}",
  "eine {quality}e {thing_f}", "ein {quality}es {thing_n}"]
thing_m: [Stuhl, Tisch, Spiegel, Mantel, Korb, Hammer, Koffer, Schirm, Hut, Teppich, Löffel, Topf, Schlüssel,
  Schrank, Knopf, Rucksack, Becher]
thing_f: [Jacke, Gitarre, Decke, Flasche, Uhr, Leiter, Bürste, Lampe, Kiste, Geige, Pfanne, Mütze, Brille, Tasche,
  Schüssel, Zange]
thing_n: [Fahrrad, Buch, Kissen, Hemd, Messer, Spielzeug, Handtuch, Regal, Auto, Bild, Kleid, Sofa, Klavier, Glas,
  Radio]
quality: [schwer, klein, groß, billig, schmutzig, glatt, gelb, grün, braun, blau, rot, seltsam, schön, schmal, dünn,
  rund, nützlich, wertvoll, modern, weich, neu, alt, hübsch, schwarz]
acts: [wartet, lacht, arbeitet, tanzt, schläft, pfeift, schreit, lernt, streitet, singt, lächelt, flüstert, spielt,
  schimpft, läuft, spricht, hustet, frühstückt, bastelt, träumt, übt, liest, zeichnet, schreibt]
manner: [leise, laut, oft, immer, manchmal, selten, gern, allein, wieder, stundenlang, mit Vergnügen]
place: ["{room}", "neben {site}", "hinter {site}", "vor {site}"]
room: [in der Küche, in der Garage, im Garten, im Schlafzimmer, im Keller, im Büro, im Flur, auf dem Hof, im Park,
  im Dorf, auf der Straße, im Wald]
site: [der Kirche, dem Bahnhof, der Bücherei, der Schule, dem Krankenhaus, dem Museum, dem Theater, dem Markt,
  der Brücke, dem Hafen, der Fabrik, dem Hotel, der Bank, dem Rathaus, der Post, der Scheune]
time: [heute, diese Woche, heute Abend, "am {day}", nach dem Essen, mittags, um Mitternacht, im Januar, im März,
  im Urlaub, am Wochenende]
wants: [will, möchte, muss, soll, kann, darf, wollte, wird]
cook: [kochen, essen, probieren, servieren, zubereiten, holen, teilen, wiegen, besorgen, mitbringen]
food: [Brot, Käse, Reis, Suppe, Hähnchen, Fisch, Bohnen, Kartoffeln, Pilze, Nudeln, Würstchen, Äpfel, Pfirsiche,
  Kirschen, Gemüse, Quark, Schokolade, Eier, Kohl, Zwiebeln, Kuchen, Knödel, Möhren, Pflaumen, Kräuter]
animal: [einen Hund, eine Katze, ein Pferd, eine Ziege, eine Maus, ein Eichhörnchen, eine Eule, eine Taube,
  einen Hasen, drei Schafe, zwei Gänse, eine Kuh, einen Fuchs, einen Frosch]
opinion: [ich glaube dass, ich höre dass, man sagt dass, es stimmt dass, weißt du ob, ich vermute dass,
  ich hoffe dass]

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
language: [Deutsch]
day: [Montag, Dienstag, Mittwoch, Donnerstag, Freitag, Samstag, Sonntag]
digit: ["null", eins, zwei, drei, vier, fünf, sechs, sieben, acht, neun, zehn]
