# Mandarin in pinyin with tone digits (5 is neutral, v is ü), for the espeak-ng voice cmn-latn-pinyin.
spontaneous:
  - "{person} {time} {handle} le5 {object}"
  - "{time} {person} zai4 {place} {manner} {act}"
  - "{person} {wants} zai4 {place} {cook} {food}"
  - "{opinion} {person} {time} qu4 le5 {place}"
  - "{person} zai4 {place} fu4jin4 kan4jian4 le5 {animal}"
  - "{person} de5 {thing} {degree} {quality}"
  - "ni3 {time} {wants} {cook} {food} he2 {food} ma5"
  - "{person} {time} mei2you3 {handle} {object}"
person: ["wo3 {relative}", "ta1 de5 {relative}", "{worker}", "na4 wei4 {worker}"]
relative: [ma1ma5, ba4ba5, ge1ge5, jie3jie5, di4di5, mei4mei5, shu1shu5, a1yi2, er2zi5, nv3er2, zhang4fu5, qi1zi5,
  nai3nai5, peng2you5, lin2ju1, tong2shi4]
worker: [lao3shi1, xue2sheng5, yi1sheng1, hu4shi5, nong2min2, lv4shi1, si1ji1, ge1shou3, ji4zhe3, chu2shi1,
  jing3cha2, ke4ren2, jing1li3, hua4jia1, gong1ren2, yan3yuan2]
object: ["{thing}", "{quality} de5 {thing}", "wo3 de5 {thing}"]
thing: [yi3zi5, zhuo1zi5, jing4zi5, zi4xing2che1, wai4tao4, xiang4ji1, lan2zi5, tan3zi5, ping2zi5, shu1, shou3biao3,
  qian2bao1, xiang1zi5, dian4nao3, yu3san3, wan2ju4, xie2, mao4zi5, zhen3tou5, yan3jing4, qian1bi3, wan3, guo1,
  mao2jin1, yao4shi5, qun2zi5, chuang2, sha1fa1, gang1qin2, ci2dian3]
quality: [zhong4, qing1, xiao3, da4, pian2yi5, gui4, zang1, hong2, bai2, hei1, jiu4, xin1, qi2guai4, piao4liang5,
  gan1jing4, jie1shi5, te4bie2, pu3tong1]
degree: [hen3, fei1chang2, bu2 tai4, zhen1, bi3jiao4]
handle: [mai3, mai4, zhao3dao4, diu1, xi3, jie4, ban1, xiu1li3, xuan3, cang2, jian3cha2, huan2, wang4ji4, ca1, yong4,
  shou1dao4, dai4lai2, huan4, na2zou3, song4]
act: [deng3 ren2, xiao4, gong1zuo4, tiao4wu3, shui4jiao4, san4bu4, xue2xi2, chang4ge1, xiu1xi5, wan2, pao3bu4,
  liao2tian1, duan4lian4, you2yong3, kai1hui4, xie3zi4]
manner: [an1jing4 de5, man4man4 de5, gao1xing4 de5, du2zi4, ji4xu4, ren4zhen1 de5, nu3li4 de5]
place: [chu2fang2, yuan4zi5, fang2jian1, gong1si1, gong1yuan2, cun1zhuang1, huo3che1zhan4, tu2shu1guan3, xue2xiao4,
  yi1yuan4, bo2wu4guan3, shi4chang3, gang3kou3, gong1chang3, bin1guan3, ji1chang3, yin2hang2, ju4yuan4, you2ju2,
  can1ting1]
time: [jin1tian1, zao3shang5, wan3shang5, "{day}", zhong1wu3, ban4ye4, zhou1mo4, chun1jie2, sheng1ri4 na4tian1,
  xia4wu3]
wants: [xiang3, yao4, da3suan4, jue2ding4, xi1wang4, yuan4yi4]
cook: [chi1, zuo4, dian3, zhun3bei4, chang2, zhu3, chao3]
food: [mi3fan4, yu2, ji1rou4, tu3dou4, mo2gu5, mian4tiao2, bai2cai4, ji1dan4, dou4fu5, jiao3zi5, niu2rou4, qie2zi5,
  luo2bo5, xia1, yu4mi3, huang2gua1, nian2gao1, hua1sheng1, xi1hong2shi4, yang2cong1]
animal: [gou3, mao1, ma3, shan1yang2, lao3shu3, song1shu3, ge1zi5, tu4zi5, zhu1, hu2li5, wu1gui1, xiong2mao1]
opinion: [ye3xu3, qi2shi2, dang1ran2, ting1shuo1, xing4kui1, wo3 cai1]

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
language: [zhong1wen2, han4yu3, pu3tong1hua4]
day: [xing1qi1yi1, xing1qi1er4, xing1qi1san1, xing1qi1si4, xing1qi1wu3, xing1qi1liu4, xing1qi1tian1]
digit: [ling2, yi1, er4, san1, si4, wu3, liu4, qi1, ba1, jiu3, shi2]
