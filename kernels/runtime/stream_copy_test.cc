#include "kernels/runtime/stream_copy.h"

#include <string>

#include "gtest/gtest.h"

namespace tensorreduce {
namespace {

TEST(StreamCordTest, WritesEveryByteAndNoOtherAtAnyAlignment) {
  std::string bytes(9000, 0);
  for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<char>(i % 251 + 1);
  for (const size_t chunk : {1, 63, 64, 65, 700, 9000}) {
    absl::Cord cord;
    for (size_t at = 0; at < bytes.size(); at += chunk)
      cord.Append(absl::MakeCordFromExternal(std::string_view(bytes).substr(at, chunk), [] {}));
    for (const size_t size : {0, 1, 64, 129, 9000}) {
      for (size_t offset = 0; offset <= 64; ++offset) {
        std::string room(offset + size + 64, 0);
        std::string wanted = room;
        wanted.replace(offset, size, bytes, 0, size);
        StreamCord(cord.Subcord(0, size), reinterpret_cast<std::byte*>(&room[offset]));
        ASSERT_EQ(room, wanted) << chunk << " " << size << " " << offset;
      }
    }
  }
}

TEST(StreamCordTest, NoticesATopByteThatCouldBeOfANanWhereverItLies) {
  alignas(64) std::byte room[400];
  for (const int size : {1, 2, 4, 8}) {
    for (size_t at = 0; at < 320; ++at) {
      std::string bytes(320, '\x7b');
      bytes[at] = '\xfc';
      const absl::Cord cord(bytes);
      const uint64_t copied = StreamCord(cord.Subcord(0, 101), room + 8) |
                              StreamCord(cord.Subcord(101, 219), room + 109);
      ASSERT_EQ(MayHoldNonFinite(copied, size), (at + 1) % size == 0) << size << " " << at;
    }
  }
}

}  // namespace
}  // namespace tensorreduce
