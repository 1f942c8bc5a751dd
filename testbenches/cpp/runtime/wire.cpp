// Messages to and from Python: the number of strings, their sizes, and then the strings.
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "runtime.h"

namespace bittrue {
namespace {

template <class Move>
void move_all(Move move, char* bytes, size_t size) {
    static const int socket = atoi(getenv("BITTRUE_SOCKET"));
    while (size) {
        ssize_t moved = move(socket, bytes, size);
        if (moved <= 0 && errno == EINTR) continue;
        if (moved <= 0) _exit(0);
        bytes += moved;
        size -= moved;
    }
}

std::string take(size_t size) {
    std::string bytes(size, 0);
    errno = 0;
    move_all(read, &bytes[0], size);
    return bytes;
}

}  // namespace

std::string packed(const Words& words) {
    return std::string(reinterpret_cast<const char*>(words.data()), 8 * words.size());
}

Words unpacked(const std::string& bytes) {
    Words words(bytes.size() / 8);
    bytes.copy(reinterpret_cast<char*>(words.data()), bytes.size());
    return words;
}

void send(const Message& message) {
    Words header = {message.size()};
    for (const std::string& part : message) header.push_back(part.size());
    std::string whole = packed(header);
    for (const std::string& part : message) whole += part;
    move_all(write, &whole[0], whole.size());
}

Message receive() {
    Message message;
    for (uint64_t size : unpacked(take(8 * unpacked(take(8))[0]))) message.push_back(take(size));
    return message;
}

}  // namespace bittrue
