# English, for the espeak-ng voice en-us.
spontaneous:
  - "{person} {handled} {object} {time}"
  - "{time} {person} {handled} {object} {place}"
  - "{person} {acted} {manner} {place}"
  - "{person} {wants} {cook} {food} {time}"
  - "did {person} {cook} {food} {place}"
  - "{opinion} {person} {acted} {place}"
  - "why was the {thing} {place} so {quality}"
  - "{person} saw {animal} {place}"
  - "{person} seemed {mood} and {acted} {time}"
  - "we shared {food} with {person} {time}"
person: ["my {relative}", "our {relative}", "her {relative}", "the {worker}", "the {mood} {worker}", "that {worker}"]
relative: [mother, father, brother, sister, uncle, aunt, cousin, nephew, niece, daughter, husband, grandmother,
  neighbor, friend, roommate, colleague]
worker: [teacher, doctor, nurse, farmer, lawyer, judge, plumber, butcher, baker, driver, singer, student, engineer,
  journalist, pilot, waiter, dentist, author, musician, carpenter, manager, tourist, boy, girl, chef, coach]
mood: [cheerful, tired, nervous, proud, angry, curious, shy, polite, patient, hungry, young, jealous, thoughtful,
  anxious, clumsy, generous]
handled: [bought, sold, found, lost, washed, painted, borrowed, carried, dropped, repaired, chose, brought, hid,
  measured, moved, wrapped, examined, ordered, returned, forgot, noticed, polished, destroyed, took, pushed, used,
  photographed, delivered, admired, grabbed]
object: ["the {thing}", "a {quality} {thing}", "this {quality} {thing}", "your {thing}", "another {thing}"]
thing: [chair, table, mirror, bicycle, jacket, camera, guitar, basket, blanket, bottle, book, clock, cushion, ladder,
  hammer, wallet, suitcase, television, computer, umbrella, toy, shirt, scarf, shoe, spoon, knife, brush, vase, lamp,
  rug, box, necklace, pillow, kettle, drawer, shelf, violin, helmet, towel, couch]
quality: [heavy, small, huge, cheap, dirty, smooth, yellow, purple, green, brown, beige, strange, lovely, narrow,
  shiny, rough, thin, round, useful, fragile, plain, valuable, modern, soft]
acted: [waited, laughed, worked, danced, slept, whistled, shouted, walked, studied, argued, sang, smiled, whispered,
  rested, played, complained, jogged, spoke, listened, coughed, breathed, wandered, sneezed, exercised]
manner: [quietly, loudly, happily, alone, again, briefly, calmly, for hours, as usual, with pleasure,
  without enthusiasm]
place: ["in the {room}", "near the {site}", "behind the {site}", "outside the {site}"]
room: [kitchen, garage, garden, bedroom, basement, office, hallway, yard, attic, park, village, square]
site: [church, station, library, school, hospital, museum, theater, market, bridge, harbor, factory, hotel, airport,
  bank, university, pharmacy, stadium, restaurant]
time: [yesterday, today, last week, last month, this morning, "on {day}", after lunch, before breakfast, at noon,
  around midnight, in January, in August, during vacation, that evening]
wants: [wanted to, tried to, decided to, promised to, refused to, hoped to, offered to, managed to]
cook: [cook, eat, buy, taste, serve, prepare, fetch, enjoy, bring, weigh]
food: ["{dish}", "some {dish}", "{dish} and {dish}"]
dish: [bread, cheese, rice, soup, chicken, fish, beans, potatoes, mushrooms, oysters, noodles, sausages, apples,
  oranges, peaches, cherries, vegetables, pudding, yogurt, chocolate, eggs, cabbage, onions, cookies]
animal: [a dog, a cat, a horse, a goat, a mouse, a squirrel, an owl, a pigeon, a rabbit, three sheep, two geese,
  a cow, a fox, a turtle]
opinion: [I think, I heard, apparently, perhaps, they say, of course, you know, luckily, I suppose]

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
language: [English]
day: [Monday, Tuesday, Wednesday, Thursday, Friday, Saturday, Sunday]
digit: [zero, one, two, three, four, five, six, seven, eight, nine, ten]
