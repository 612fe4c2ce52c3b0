// Reads or creates the key's file, and computes HMACs with libsodium.
#include "transport/ucx/key.hpp"

#include <fcntl.h>
#include <pwd.h>
#include <sodium.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <headrace/error.hpp>

#include "base/input_file.hpp"
#include "base/load_symbol.hpp"
#include "base/text.hpp"

namespace headrace::detail::net {
namespace {

static_assert(Key::size == crypto_auth_KEYBYTES && Key::proof_size == crypto_auth_BYTES);

struct Sodium {
  Sodium() {
    // The soname changed with release 1.0.19, but these functions did not.
    void* library = dlopen("libsodium.so.26", RTLD_NOW);
    if (library == nullptr) library = dlopen("libsodium.so.23", RTLD_NOW);
    if (library == nullptr) {
      throw Error(std::string("cannot load libsodium: ") + dlerror() + "; install libsodium23");
    }
    decltype(&sodium_init) start = nullptr;
    load_symbol<Error>(library, "sodium_init", start, "this libsodium");
    load_symbol<Error>(library, "crypto_auth", prove, "this libsodium");
    load_symbol<Error>(library, "crypto_auth_verify", verify, "this libsodium");
    load_symbol<Error>(library, "randombytes_buf", randomise, "this libsodium");
    if (start() < 0) throw Error("libsodium cannot start");
  }

  decltype(&crypto_auth) prove = nullptr;
  decltype(&crypto_auth_verify) verify = nullptr;
  decltype(&randombytes_buf) randomise = nullptr;
};

const Sodium& sodium() {
  static const Sodium calls;
  return calls;
}

const u8* unsigned_bytes(std::string_view text) { return reinterpret_cast<const u8*>(text.data()); }

[[noreturn]] void refuse_key(const std::string& path, const std::string& problem) {
  throw InputError("the links' key " + printable(path) + " " + problem);
}

// Writes a temporary file and hard-links it into place, so no reader sees a partial key. The link
// fails, harmlessly, if another process has been quicker.
void make_key(const std::string& path) {
  const std::string bytes = random_bytes(Key::size);
  mkdir(std::filesystem::path(path).parent_path().c_str(), 0700);
  std::string draft = path + ".XXXXXX";
  const Descriptor file(mkostemp(draft.data(), O_CLOEXEC));
  const bool exists =
      file.number() >= 0 && write(file.number(), bytes.data(), bytes.size()) == Key::size &&
      fsync(file.number()) == 0 && (link(draft.c_str(), path.c_str()) == 0 || errno == EEXIST);
  const std::string error = last_error();
  if (file.number() >= 0) unlink(draft.c_str());
  if (exists) return;
  refuse_key(path, "cannot be made: " + error + "; set HEADRACE_KEY_FILE to another place");
}

}  // namespace

std::string Key::prove(std::string_view text) const {
  std::array<u8, proof_size> proof{};
  sodium().prove(proof.data(), unsigned_bytes(text), text.size(), bytes_.data());
  return {proof.begin(), proof.end()};
}

bool Key::accepts(std::string_view proof, std::string_view text) const {
  return proof.size() == proof_size && sodium().verify(unsigned_bytes(proof), unsigned_bytes(text),
                                                       text.size(), bytes_.data()) == 0;
}

std::string random_bytes(u64 count) {
  std::string bytes(count, 0);
  sodium().randomise(bytes.data(), count);
  return bytes;
}

// A service often has no HOME, and must still find the key that its user's shell does.
std::string key_path() {
  const char* named = secure_getenv("HEADRACE_KEY_FILE");
  if (named != nullptr && *named != 0) return named;
  const char* home = secure_getenv("HOME");
  passwd entry{};
  std::array<char, 16384> texts{};
  if (home == nullptr || *home == 0) {
    passwd* found = nullptr;
    getpwuid_r(geteuid(), &entry, texts.data(), texts.size(), &found);
    if (found == nullptr) {
      throw InputError("this user has no home for the links' key; set HEADRACE_KEY_FILE");
    }
    home = entry.pw_dir;
  }
  return std::filesystem::path(home) / ".headrace" / "key";
}

Key key_at(const std::string& path) {
  struct stat about{};
  if (stat(path.c_str(), &about) != 0) make_key(path);
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (file.number() < 0 || fstat(file.number(), &about) != 0) {
    refuse_key(path, "cannot be read: " + last_error() + "; set HEADRACE_KEY_FILE to your own");
  }
  std::array<u8, Key::size> bytes{};
  if (about.st_size != Key::size || read(file.number(), bytes.data(), Key::size) != Key::size) {
    refuse_key(path, "is not a file of 32 bytes; copy it again, or remove it to get a new one");
  }
  if (about.st_uid != geteuid()) {
    refuse_key(path, "belongs to another user; set HEADRACE_KEY_FILE to your own");
  }
  if ((about.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
    refuse_key(path, "is open to other users; run chmod 600 on it, or remove it to get a new one");
  }
  return Key(bytes);
}

}  // namespace headrace::detail::net
