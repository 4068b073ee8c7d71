# Korean, for the espeak-ng voice ko. Nouns carry their particles, whose form depends on the last sound.
spontaneous:
  - "{person} {time} {place}에서 {object} {handled}{ending}"
  - "{time} {person} {place}에서 {manner} {acted}{ending}"
  - "{person} {time} {place}에서 {food} {cooked}{ending}"
  - "{opinion} {person} {time} {place}에 갔{ending}"
  - "{person} {place} 근처에서 {animal} 봤{ending}"
  - "{person} {quality} {thing} {place}에서 {handled}{ending}"
  - "저는 {time} {manner} {food} 먹고 싶어요"
ending: [어요, 습니다, 지요, 는데요]
person: ["우리 {relative}", "제 {relative}", "{worker}", "그 {worker}"]
relative: [어머니가, 아버지가, 형이, 누나가, 동생이, 언니가, 삼촌이, 이모가, 아들이, 딸이, 남편이, 아내가, 할머니가, 친구가, 조카가]
worker: [선생님이, 학생이, 의사가, 간호사가, 농부가, 변호사가, 운전사가, 가수가, 기자가, 요리사가, 경찰이, 손님이, 사장님은, 화가는, 목수는, 아이는]
object: ["{thing}", "{quality} {thing}"]
thing: [의자를, 책상을, 거울을, 자전거를, 외투를, 사진기를, 바구니를, 담요를, 병을, 책을, 시계를, 사다리를, 망치를, 지갑을, 가방을, 컴퓨터를, 우산을, 장난감을, 신발을, 모자를, 베개를,
  안경을, 연필을, 그릇을, 냄비를, 수건을, 열쇠를, 반지를, 치마를, 꽃병을]
quality: [무거운, 가벼운, 작은, 큰, 싼, 비싼, 더러운, 빨간, 파란, 하얀, 검은, 낡은, 새로운, 이상한, 둥근, 예쁜, 깨끗한, 튼튼한]
handled: [샀, 팔았, 찾았, 잃어버렸, 씻었, 빌렸, 옮겼, 떨어뜨렸, 고쳤, 골랐, 숨겼, 포장했, 살펴봤, 돌려줬, 닦았, 사용했, 받았, 가져왔, 그렸, 바꿨]
acted: [기다렸, 웃었, 일했, 춤췄, 잤, 외쳤, 걸었, 공부했, 노래했, 쉬었, 놀았, 달렸, 이야기했, 운동했, 연습했, 울었]
manner: [조용히, 천천히, 즐겁게, 혼자, 다시, 계속, 잠깐, 열심히, 편하게]
place: [부엌, 마당, 방, 회사, 공원, 마을, 교회, 기차역, 도서관, 학교, 병원, 박물관, 시장, 항구, 공장, 호텔, 공항, 은행, 극장, 우체국, 식당, 약국]
time: [오늘, 아침에, 저녁에, 이번 주에, "{day}에", 점심때, 밤에, 주말에, 방학에, 설날에, 생일에]
cooked: [먹었, 만들었, 주문했, 나눴, 준비했, 맛봤, 데웠]
food: [빵을, 밥을, 국을, 생선을, 닭고기를, 콩을, 감자를, 버섯을, 국수를, 김치를, 채소를, 달걀을, 두부를, 떡을, 만두를, 불고기를, 찌개를, 라면을, 고구마를, 잡채를, 죽을, 옥수수를]
animal: [개를, 고양이를, 말을, 염소를, 쥐를, 다람쥐를, 부엉이를, 비둘기를, 토끼를, 돼지를, 여우를, 거북이를]
opinion: [아마, 사실, 물론, 역시, 다행히, 결국]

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
language: [한국어, 한국말]
day: [월요일, 화요일, 수요일, 목요일, 금요일, 토요일, 일요일]
digit: [영, 일, 이, 삼, 사, 오, 육, 칠, 팔, 구, 십]
