# Weather forecasts for the Basque Country in Basque, for the espeak-ng voice eu.
forecast:
  - "{time} {sky} {place}"
  - "{place} {sky} {time}"
  - "{time} {rain} {place}"
  - "{place} {rain} {time}"
  - "{sky} eta {rain}"
  - "{time} {snow}"
  - "{place} {snow}"
  - "{wind} {place}"
  - "{time} {wind}"
  - "{place} {temperature}"
  - "{time} {temperature}"
  - "{time} {sea}"
  - "{time} {hazard} {place}"
  - "abisu {level} ezarri dute {place} {danger}"
time: [gaur, bihar, "{day}", "{part}", "{part}", "bihar {later}", "{day} {later}"]
later: [arratsaldean, gauean, eguerdian, goizaldean]
part: ["{later}", goizean, egunsentian, iluntzean, lehen orduetan, azken orduetan]
day: [astelehenean, asteartean, asteazkenean, ostegunean, ostiralean, larunbatean, igandean]
place: ["{town}", "{province}", "{area}", "{area}"]
town: [Bilbon, Donostian, Gasteizen, Iruñean, Baionan, Eibarren, Irunen, Tolosan, Durangon, Bermeon, Tuteran,
  Laudion, Zarautzen, Lizarran]
province: [Bizkaian, Gipuzkoan, Araban, Nafarroan]
area: [kostaldean, barnealdean, itsasertzean, Kantauri isurialdean, hegoaldean, haranetan, mendi inguruetan,
  Pirinioetan, Erriberan, Arabako Errioxan, iparraldean, lurralde osoan]
sky: ["zerua {cover} egongo da", "zerua {cover} agertuko da", "{clouds} izango dira", "hodeiak {trend} dira",
  ostarteak zabalduko dira, eguzkiak distira egingo du, "{clouds} nagusituko dira"]
cover: [oskarbi, hodeitsu, estalita, garbi, oso lainotuta, goibel]
clouds: [goi hodeiak, behe hodeiak, erdi mailako hodeiak, hodei trinkoak, hodei bakanak]
trend: [ugarituko, gutxituko, desagertuko]
rain: ["{showers} {strength} {expect}", "{showers} {strength} {expect}", "euria egingo du {how}",
  "zirimiria botako du {how}", "{how} atertu egingo du", euria egin dezake]
expect: [izango dira, espero dira, izango ditugu, iritsiko dira, botako ditu]
showers: [zaparrada, prezipitazio, ekaitz, euri jasa]
strength: [ahulak, ertainak, handiak, bakanak, txikiak, gogorrak, iraunkorrak, ugariak]
how: [tarteka, noizean behin, aldizka, pixka batean, une batzuetan]
snow: ["elur kota {height} metrora {moves} da", "elurra egingo du {height} metrotik gora",
  "elur maila {height} metroan egongo da"]
moves: [jaitsiko, igoko, iritsiko]
height: [berrehun, hirurehun, laurehun, bostehun, seiehun, zazpiehun, zortziehun, bederatziehun, mila,
  mila eta berrehun, mila eta bostehun]
wind: ["{direction}ko haize {force} ibiliko da", "haizeak {direction}ra egingo du",
  "{direction}ko haizea bolada {gust}", "orduko {speed} kilometroko haize boladak",
  "{direction}ko haizea {changes} da"]
force: [ahula, moderatua, zakarra, aldakorra, bizia]
gust: [gogorrekin, oso gogorrekin, indartsuekin]
changes: [baretuko, indartuko, ahulduko, bizituko]
direction: [iparralde, hegoalde, ekialde, mendebalde, ipar mendebalde, ipar ekialde, hego mendebalde, hego ekialde]
speed: [berrogei, berrogeita hamar, hirurogei, hirurogeita hamar, laurogei, ehun]
temperature: ["{extremes} {change}", "maximoak {high} gradu ingurukoak izango dira",
  "minimoak {low} gradura jaitsiko dira", "tenperatura {low} eta {high} gradu artean",
  "{high} gradura iritsiko gara", "giro {feel} izango da"]
extremes: [tenperaturak, maximoak, minimoak]
change: [apur bat igoko dira, nabarmen jaitsiko dira, berdin mantenduko dira, ez dira aldatuko, gorantz joango dira,
  beherantz joango dira]
low: [zero, bi, hiru, lau, bost, sei, zazpi, zortzi, bederatzi, hamar, hamaika, hamabi]
high: [hamahiru, hamalau, hamabost, hamasei, hamazazpi, hemezortzi, hemeretzi, hogei, hogeita bi, hogeita bost,
  hogeita zortzi, hogeita hamar]
feel: [hotza, freskoa, epela, beroa, hezea, lehorra, sargoria]
sea: ["{swell} eta {wave} metroko olatuak izango dira", "{direction}ko hondoko itsasoa izango da",
  "olatuak {wave} metrora iritsiko dira", "{swell} espero da Kantauri itsasoan"]
swell: [itsaskirria, itsaskia, itsaski handia, itsaso zakarra, itsaso kizkurra]
wave: [bi, hiru, lau, bost, sei]
hazard: [behe lainoa sortuko da, lanbroa izango da, izotza egingo du, txingorra bota dezake, fronte bat sartuko da,
  depresio bat hurbilduko da, antizikloia nagusituko da]
level: [horia, laranja, gorria]
danger: [elurragatik, haizeagatik, euriagatik, izotzagatik, ekaitzengatik, beroagatik, uholdeengatik]
