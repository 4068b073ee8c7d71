# Basque, for the espeak-ng voice eu. People are listed with their article, so that -k makes the ergative.
spontaneous:
  - "{person}k {object} {handled} {did} {time}"
  - "{time} {person}k {object} {handled} zuen {place}"
  - "{person} {manner} {acting} ari da {place}"
  - "{person}k {food} {cook} {wants} du {time}"
  - "{opinion} {person} {time} {place} {state}"
  - "{person}k {animal} bat ikusi {did} {place}"
  - "{time} {food} {cook} dugu {person}rekin"
  - "{person} {mood} dago {time} {place}"
  - "nork {handled} du {object} {place}"
  - "{person}k ez du {object} {handled}"
  - "{person}ri {food} eta {food} eman dizkiot"
person: ["nire {relative}", "gure {relative}", "zure {relative}", "haren {relative}", "{worker}", "herriko {worker}",
  "auzoko {worker}"]
relative: [aita, ama, anaia, arreba, ahizpa, osaba, izeba, lehengusua, iloba, semea, alaba, senarra, emaztea, aitona,
  amona, laguna, lankidea, bizilaguna, nagusia, biloba]
worker: [medikua, okina, postaria, irakaslea, iturgina, epailea, gidaria, suhiltzailea, musikaria, margolaria,
  zerbitzaria, mutila, neska, arrantzalea, abeslaria, zuzendaria, erizaina, kazetaria, sukaldaria, artzaina, arotza,
  idazlea, ikaslea, harakina, alkatea, baserritarra]
mood: [pozik, nekatuta, urduri, harro, lotsatuta, haserre, triste, kezkatuta, gaixorik, lasai, aspertuta, harrituta,
  gosez, bakarrik]
handled: [erosi, saldu, aurkitu, galdu, garbitu, margotu, eraman, konpondu, aukeratu, ekarri, ezkutatu, neurtu,
  mugitu, bildu, aztertu, eskatu, itzuli, ahaztu, apurtu, hartu, bultzatu, erabili, marraztu, irabazi, jaso, gorde,
  bilatu, ordaindu, utzi, oparitu]
did: [du, zuen, omen du]
object: ["{thing} bat", "{thing} hori", "{thing} {quality} bat", "{thing} {quality} hau", "{thing} {quality}a"]
thing: [aulki, mahai, ispilu, beroki, saski, liburu, kuxin, mailu, ordenagailu, aterki, jostailu, txapel, labana,
  lepoko, tiradera, biolin, orrazi, koadro, arkatz, erloju, auto, zapata, zapi, jaka, gitarra, burusi, botila,
  eskailera, maleta, alkandora, koilara, kutxa, bizikleta, alfonbra, gona, giltza, katilu, pitxer, motxila, eraztun,
  soineko, lapiko, ontzi, poltsa, armairu, ohe]
quality: [astun, txiki, handi, merke, zikin, gorri, zuri, beltz, urdin, berde, bitxi, polit, estu, biribil, berri,
  moderno, garesti, dotore, luze, zabal, arin, sendo, itsusi, hauskor]
acting: [itxaroten, barrezka, lanean, dantzan, txistuka, oihuka, ikasten, eztabaidatzen, abesten, jolasten, korrika,
  hizketan, entzuten, eztulka, paseatzen, gosaltzen, idazten, irakurtzen, josten, pentsatzen, bazkaltzen, negarrez]
manner: [berriro, oraindik, beti, isilik, gogoz, poliki, etengabe, gustura, orain, presarik gabe]
state: [dago, bizi da, gelditu da, dabil, eseri da, agertu da, erori da, sartu da, ezkondu da]
place: ["{room}", "{room}", "{site} ondoan", "{site} atzean", "{site} aurrean"]
room: [sukaldean, garajean, lorategian, logelan, sotoan, bulegoan, ganbaran, parkean, kalean, azokan, museoan,
  antzokian, basoan, etxean, tabernan, jatetxean]
site: [elizaren, geltokiaren, liburutegiaren, eskolaren, igerilekuaren, lantegiaren, unibertsitatearen, botikaren,
  iturriaren, plazaren, dendaren, zubiaren, udaletxearen, ospitalearen]
time: [gaur, aste honetan, aurten, afaldu ondoren, bazkaria baino lehen, gauerdian, ekainean, urrian, oporretan,
  Gabonetan, larunbatean, jaietan]
wants: [nahi, behar, erabaki, lortu]
cook: [prestatu, jan, dastatu, zerbitzatu, banatu, pisatu, moztu, egosi, frijitu, berotu]
food: [ogia, gazta, arroza, oilaskoa, arraina, haragia, txorizoa, sagarra, laranja, txokolatea, arrautza, tipula,
  urdaiazpikoa, bakailaoa, legatza, aza, porrua, tomatea, piperra, udarea, odolkia, txipiroia, azenarioa, taloa,
  patata]
animal: [txakur, katu, zaldi, ahuntz, sagu, urtxintxa, hontz, uso, untxi, ardi, behi, azeri, igel, txori, asto,
  oilar]
opinion: [nire ustez, dirudienez, diotenez, noski, zorionez, agian, badakizu, antza denez]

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
language: [euskara]
day: [astelehena, asteartea, asteazkena, osteguna, ostirala, larunbata, igandea]
digit: [zero, bat, bi, hiru, lau, bost, sei, zazpi, zortzi, bederatzi, hamar]
