# Spanish, for the espeak-ng voice es. Symbols ending in _m and _f are masculine and feminine.
spontaneous:
  - "{person} {handled} {object} {time}"
  - "{time} {person} {handled} {object} {place}"
  - "{person} {acts} {manner} {place}"
  - "{person} {wants} {cook} {food} {time}"
  - "{opinion} {person} {acts} {place}"
  - "{person} vio {animal} {place}"
  - "vamos a {cook} {food} con {person}"
  - "cuando {person} {acts} me pongo {mood}"
  - "quién {handled} {object} {place}"
  - "había {food} y {food} {place}"
person: ["mi {relative_m}", "mi {relative_f}", "nuestro {relative_m}", "su {relative_f}", "el {worker_m}",
  "la {worker_f}", "un {worker_m} {mood}"]
relative_m: [padre, hermano, tío, primo, sobrino, hijo, marido, vecino, amigo, abuelo, cuñado, jefe, yerno]
relative_f: [madre, hermana, tía, prima, nieta, hija, mujer, vecina, compañera, suegra]
worker_m: [médico, panadero, cartero, profesor, fontanero, juez, conductor, bombero, músico, pintor, camarero,
  muchacho, jardinero, pescador, cliente, ingeniero]
worker_f: [cantante, directora, enfermera, periodista, peluquera, dentista, abogada, cocinera, niña, actriz]
mood: [alegre, cansado, nervioso, orgulloso, curioso, tímido, serio, celoso, inquieto, torpe, triste, contento,
  furioso, feliz]
handled: [compró, vendió, encontró, perdió, lavó, pintó, prestó, llevó, arregló, eligió, trajo, escondió, midió,
  movió, envolvió, examinó, pidió, devolvió, olvidó, limpió, rompió, cogió, empujó, usaba, dibujaba, entregó, ganó,
  recibió, guardaba, buscaba]
object: ["el {thing_m}", "la {thing_f}", "un {thing_m} {quality}o", "una {thing_f} {quality}a",
  "ese {thing_m} {invariable}", "esta {thing_f} {invariable}"]
thing_m: [sillón, espejo, abrigo, cesto, libro, cojín, martillo, ordenador, paraguas, juguete, sombrero, cuchillo,
  collar, cajón, violín, casco, peine, pantalón, cuadro, lápiz, reloj, coche, zapato, pañuelo]
thing_f: [silla, mesa, chaqueta, guitarra, manta, botella, escalera, maleta, camisa, bufanda, cuchara, lámpara, caja,
  toalla, bicicleta, alfombra, almohada, falda, llave, taza, jarra, mochila]
quality: [pesad, pequeñ, barat, suci, amarill, roj, blanc, negr, extrañ, bonit, estrech, redond, viej, nuev, modern,
  antigu]
invariable: [grande, verde, azul, gris, frágil, enorme, útil, brillante, elegante, marrón]
acts: [espera, ríe, trabaja, baila, duerme, silba, grita, camina, estudia, discute, canta, sonríe, susurra, descansa,
  juega, se queja, corre, habla, escucha, tose, pasea, desayuna, escribe, lee]
manner: [tranquilamente, a menudo, siempre, todavía, a veces, mucho, despacio, con ganas, sin prisa, en silencio,
  demasiado]
place: ["en {room}", "cerca de la {site}", "detrás de la {site}", "junto a la {site}"]
room: [la cocina, el garaje, el jardín, el dormitorio, el sótano, la oficina, el pasillo, el patio, el parque,
  el pueblo, la calle, el mercado, el museo, el teatro]
site: [iglesia, estación, biblioteca, escuela, piscina, fábrica, universidad, farmacia, granja, fuente, plaza,
  tienda, catedral, carnicería]
time: [hoy, esta semana, este año, "el {day}", después de cenar, antes del almuerzo, a medianoche, en junio,
  en octubre, durante las vacaciones, en Navidad]
wants: [quiere, debe, va a, puede, prefiere, tiene que, piensa, promete, necesita, decidió]
cook: [cocinar, comer, probar, servir, preparar, compartir, pesar, cortar, traer, repartir]
food: [pan, queso, arroz, sopa, pollo, pescado, judías, patatas, champiñones, fideos, chorizo, manzanas, naranjas,
  cerezas, verduras, chocolate, huevos, lechuga, cebollas, galletas, jamón, aceitunas, fruta, garbanzos, churros]
animal: [un perro, un gato, un caballo, una cabra, un ratón, una ardilla, un búho, una paloma, un conejo,
  tres ovejas, un cisne, una vaca, un zorro, una araña]
opinion: [creo que, parece que, dicen que, por supuesto, ya sabes que, por suerte, supongo que, es verdad que]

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
language: [español, castellano]
day: [lunes, martes, miércoles, jueves, viernes, sábado, domingo]
digit: [cero, uno, dos, tres, cuatro, cinco, seis, siete, ocho, nueve, diez]
