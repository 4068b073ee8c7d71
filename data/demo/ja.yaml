# Japanese, for the espeak-ng voice ja: kana only, with the particles は and へ spelt as they sound.
spontaneous:
  - "{person}わ {time} {place}で {object}を {handled}{past}"
  - "{time} {person}が {place}で {manner} {acted}{past}"
  - "{person}わ {person}と {place}で {food}を {cook}{past}"
  - "{opinion} {person}わ {time} {place}え いき{past}"
  - "{place}の ちかくで {person}が {animal}を み{past}"
  - "{person}の {thing}わ とても {quality} です"
  - "わたしわ {time} {food}と {food}を {cook}たい です"
past: [ました, ましたよ, ましたか, ませんでした]
person: ["{people}", "{people}", "わたしの {relative}", "ともだちの {relative}"]
relative: [ちち, はは, あに, あね, おとうと, いもうと, むすこ, むすめ, おじ, おば, いとこ, そふ, そぼ, まご]
people: [せんせい, がくせい, いしゃ, かんごし, うんてんしゅ, べんごし, しゃちょう, てんいん, かしゅ, こども, おきゃくさん, りょうし, だいく, どうりょう, せんぱい, けいさつかん]
object: ["{thing}", "{quality} {thing}", "その {thing}"]
thing: [いす, つくえ, かがみ, じてんしゃ, うわぎ, カメラ, かご, もうふ, びん, ほん, とけい, はしご, さいふ, かばん, テレビ, パソコン, かさ, おもちゃ, くつ, ぼうし, まくら, めがね,
  えんぴつ, ちゃわん, なべ, ふとん, ざっし, にんぎょう, ゆびわ, ピアノ]
quality: [おもい, かるい, ちいさい, おおきい, やすい, たかい, きたない, あかい, あおい, しろい, くろい, ふるい, あたらしい, めずらしい, まるい, かわいい, ほそい, うつくしい]
handled: [かい, うり, みつけ, なくし, あらい, かり, はこび, おとし, なおし, えらび, かくし, つつみ, しらべ, かえし, わすれ, みがき, こわし, つかい, もらい, さがし]
acted: [まち, わらい, はたらき, おどり, ねむり, さけび, あるき, べんきょうし, うたい, やすみ, あそび, はしり, はなし, およぎ, れんしゅうし, なき]
manner: [しずかに, ゆっくり, たのしく, ひとりで, また, ずっと, ちょっと, げんきに, いっしょうけんめい]
place: [だいどころ, にわ, へや, かいしゃ, こうえん, むら, おてら, えき, としょかん, がっこう, びょういん, はくぶつかん, いちば, みなと, こうじょう, ホテル, くうこう, ぎんこう, だいがく,
  ゆうびんきょく, しょくどう, じんじゃ]
time: [きのう, きょう, けさ, こんしゅう, こんげつ, "{day}に", ひるやすみに, よなかに, しゅうまつに, おしょうがつに, ゆうがた]
cook: [たべ, つくり, ちゅうもんし, わけ, よういし, あじみし, ならべ]
food: [パン, ごはん, みそしる, さかな, とりにく, まめ, じゃがいも, きのこ, うどん, そば, りんご, みかん, もも, やさい, たまご, すし, てんぷら, とうふ, おにぎり, ぎゅうにく, ぶどう,
  せんべい]
animal: [いぬ, ねこ, うま, やぎ, ねずみ, りす, ふくろう, はと, うさぎ, ひつじ, きつね, かめ]
opinion: [たぶん, じつわ, もちろん, やっぱり, たしか, けっきょく]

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
language: [にほんご]
day: [げつようび, かようび, すいようび, もくようび, きんようび, どようび, にちようび]
digit: [ぜろ, いち, に, さん, よん, ご, ろく, なな, はち, きゅう, じゅう]
