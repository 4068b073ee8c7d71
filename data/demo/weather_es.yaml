# Weather forecasts for the Basque Country in Spanish, for the espeak-ng voice es.
forecast:
  - "{time} {sky} {place}"
  - "{sky} {place} {time}"
  - "{time} {rain} {place}"
  - "{place} {rain} {time}"
  - "{sky} y {rain}"
  - "{time} {snow}"
  - "{snow} {place}"
  - "{wind} {place}"
  - "{time} {wind}"
  - "{temperature} {place}"
  - "{time} {temperature}"
  - "{sea} {time}"
  - "{time} {hazard} {place}"
  - "aviso {level} por {danger} {place}"
time: [hoy, mañana, "el {day}", "{part}", "{part}", "mañana {later}", "el {day} {later}"]
later: [por la tarde, por la noche, al mediodía, de madrugada]
part: ["{later}", por la mañana, al amanecer, al anochecer, a primeras horas, a últimas horas]
day: [lunes, martes, miércoles, jueves, viernes, sábado, domingo]
place: ["en {town}", "en {province}", "en {area}", "en {area}"]
town: [Bilbao, San Sebastián, Vitoria, Pamplona, Bayona, Eibar, Irún, Tolosa, Durango, Bermeo, Tudela, Llodio,
  Zarauz, Estella]
province: [Vizcaya, Guipúzcoa, Álava, Navarra]
area: [la costa, el interior, el litoral, la vertiente cantábrica, la mitad sur, los valles, zonas de montaña,
  el Pirineo, la Ribera, la Rioja Alavesa, el norte, todo el territorio]
sky: ["el cielo estará {cover}", "cielos {covers}", "habrá nubes {clouds}", "{trend} la nubosidad",
  se abrirán claros, lucirá el sol, "predominarán las nubes {clouds}"]
cover: [despejado, nuboso, cubierto, poco nuboso, muy nuboso, gris]
covers: [despejados, nubosos, cubiertos, poco nubosos]
clouds: [altas, bajas, medias, abundantes, dispersas]
trend: [aumentará, disminuirá, persistirá]
rain: ["{expect} {showers_f} {strength}as", "{expect} chubascos {strength}os", "{expect} {showers_f} {frequency}",
  "lloverá {how}", "remitirán las {showers_f}", podría llover]
expect: [habrá, se esperan, tendremos, llegarán, se producirán]
showers_f: [lluvias, precipitaciones, tormentas, lloviznas]
strength: [moderad, intens, aislad, dispers, escas, generalizad]
frequency: [débiles, ocasionales, persistentes, frecuentes]
how: [con fuerza, débilmente, a ratos, poco, sin parar]
snow: ["la cota de nieve {moves} {height} metros", "nevará por encima de {height} metros",
  "habrá nieve a {height} metros"]
moves: [bajará a, subirá a, rondará los]
height: [doscientos, trescientos, cuatrocientos, quinientos, seiscientos, setecientos, ochocientos, novecientos, mil,
  mil doscientos, mil quinientos]
wind: ["soplará viento {force} del {direction}", "el viento girará al {direction}",
  "viento del {direction} con rachas {gust}", "rachas de {speed} kilómetros por hora",
  "el viento del {direction} {changes}"]
force: [flojo, moderado, fuerte, variable, racheado]
gust: [fuertes, muy fuertes, intensas]
changes: [amainará, arreciará, perderá fuerza, se intensificará]
direction: [norte, sur, este, oeste, noroeste, nordeste, suroeste, sureste]
speed: [cuarenta, cincuenta, sesenta, setenta, ochenta, noventa, cien]
temperature: ["las {extremes} {change}", "las máximas rondarán los {high} grados",
  "las mínimas bajarán hasta {low} grados", "temperaturas entre {low} y {high} grados",
  "se alcanzarán {high} grados", "el ambiente será {feel}"]
extremes: [temperaturas, máximas, mínimas]
change: [subirán ligeramente, bajarán notablemente, se mantendrán, apenas cambiarán, irán en ascenso,
  seguirán en descenso]
low: [cero, dos, tres, cuatro, cinco, seis, siete, ocho, nueve, diez, once, doce]
high: [trece, catorce, quince, dieciséis, diecisiete, dieciocho, diecinueve, veinte, veintidós, veinticinco,
  veintiocho, treinta]
feel: [frío, fresco, templado, caluroso, húmedo, seco, bochornoso]
sea: ["habrá {swell} con olas de {wave} metros", "mar de fondo del {direction}", "las olas alcanzarán {wave} metros",
  "se espera {swell} en el Cantábrico"]
swell: [marejadilla, marejada, fuerte marejada, mar gruesa, mar rizada]
wave: [dos, tres, cuatro, cinco, seis]
hazard: [se formarán nieblas, habrá brumas, se esperan heladas, puede caer granizo, entrará un frente,
  se acercará una borrasca, dominará el anticiclón]
level: [amarillo, naranja, rojo]
danger: [nieve, viento, lluvias, heladas, tormentas, calor, inundaciones]
