# Vietnamese, for the espeak-ng voice vi. Each syllable is written as a word.
spontaneous:
  - "{person} đã {handle} {object} {time}"
  - "{time} {person} {act} ở {place}"
  - "{person} {wants} {cook} {food} ở {place}"
  - "{opinion} {person} đang {act} {manner}"
  - "{person} nhìn thấy con {animal} gần {place}"
  - "cái {thing} của {person} {degree} {quality}"
  - "bạn có {wants} {cook} {food} và {food} không"
  - "{person} chưa {handle} {object}"
person: ["{relative} tôi", "{relative} của bạn", "{worker}", "{worker} ấy"]
relative: [mẹ, bố, anh trai, chị gái, em, chú, dì, cháu, chồng, vợ, bà, ông, hàng xóm, đồng nghiệp]
worker: [giáo viên, học sinh, bác sĩ, y tá, nông dân, luật sư, tài xế, ca sĩ, nhà báo, đầu bếp, cảnh sát, giám đốc,
  kỹ sư, thợ mộc]
object: ["cái {thing} này", "một cái {thing} {quality}", "chiếc {thing} {quality}"]
thing: [ghế, bàn, gương, xe đạp, áo, máy ảnh, giỏ, chăn, chai, đồng hồ, thang, búa, ví, túi, ô, mũ, gối, kính, bút,
  bát, nồi, khăn, chìa khóa, nhẫn, váy, giường, quạt, đèn, hộp, tủ]
quality: [nặng, nhẹ, nhỏ, to, rẻ, đắt, bẩn, đỏ, xanh, trắng, đen, cũ, mới, lạ, tròn, đẹp, sạch, bền]
degree: [rất, khá, hơi, không, thật]
handle: [mua, bán, tìm, mất, rửa, mượn, chuyển, đánh rơi, sửa, chọn, giấu, gói, kiểm tra, trả, quên, lau, dùng, nhận,
  mang, đổi]
act: [đợi, cười, làm việc, nhảy, ngủ, đi dạo, học, hát, nghỉ, chơi, chạy, nói chuyện, tập thể dục, đọc sách,
  viết thư, khóc]
manner: [lặng lẽ, vui vẻ, một mình, chăm chỉ, thoải mái, say sưa, ngoài kia]
place: [nhà bếp, vườn, phòng khách, công ty, công viên, làng, chùa, nhà ga, thư viện, trường, bệnh viện, bảo tàng,
  chợ, bến cảng, khách sạn, sân bay, ngân hàng, bưu điện, quán ăn, hiệu thuốc]
time: [hôm qua, hôm nay, sáng nay, tối qua, tuần trước, tháng trước, "{day}", buổi trưa, nửa đêm, cuối tuần, dịp Tết]
wants: [muốn, định, cần, thích, phải]
cook: [ăn, nấu, gọi, nếm, chuẩn bị, chia]
food: [cơm, phở, canh, cá, thịt gà, đậu, khoai, nấm, bún, rau, trứng, tôm, cua, cháo, xôi, ngô, thịt bò, mực, ốc,
  bánh cuốn]
animal: [chó, mèo, ngựa, dê, chuột, sóc, chim, thỏ, lợn, trâu, rùa, ếch, vịt, khỉ]
opinion: [có lẽ, thật ra, tất nhiên, nghe nói, hình như, tôi nghĩ]

fixed:
  - "{digits}"
  - "{digits} {digit} {digit}"
  - "{language} {digits}"
  - "{day} {day} {day}"
  - "{day} {day} {day} {day}"
  - "{language} {day} {day} {digit}"
  - "{day} {digits}"
digits: ["{digit} {digit} {digit}", "{digit} {digit} {digit} {digit}", "{digit} {digit} {digit} {digit} {digit}",
  "{digit} {digit} {digit} {digit} {digit} {digit}"]
language: [tiếng Việt]
day: [thứ hai, thứ ba, thứ tư, thứ năm, thứ sáu, thứ bảy, chủ nhật]
digit: [không, một, hai, ba, bốn, năm, sáu, bảy, tám, chín, mười]
