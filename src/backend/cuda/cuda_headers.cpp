// Searches the layouts of NVIDIA's toolkits and wheels, and of Debian's packages.
#include "backend/cuda/cuda_headers.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "backend/cuda/nvrtc.hpp"
#include "backend/kernel_cache.hpp"
#include "base/text.hpp"

namespace headrace::detail {
namespace {

// The wheel of CCCL 12 has no cuda.h, and is trusted for lying beside NVRTC's.
bool suits_nvrtc(const std::string& folder) {
  constexpr std::string_view start = "#define CUDA_VERSION ";
  const std::string text = contents_of(folder + "/cuda.h");
  const std::size_t at = text.find(start);
  if (at == std::string::npos) return true;
  const std::string_view rest = std::string_view(text).substr(at + start.size());
  return to_number<int>(rest.substr(0, rest.find('\n'))).value_or(0) / 1000 == nvrtc().major;
}

std::vector<std::string> include_folders() {
  std::vector<std::string> candidates;
  for (const char* beside : {"/../include", "/../../cuda_runtime/include",
                             "/../../cuda_cccl/include", "/../../include"}) {
    candidates.push_back(nvrtc().folder + beside);
  }
  for (const std::string& toolkit : toolkit_folders(nvrtc().major))
    candidates.push_back(toolkit + "/include");
  std::vector<std::string> folders;
  for (const std::string& candidate : candidates) {
    std::error_code error;
    const std::string folder = std::filesystem::canonical(candidate, error);
    if (error || std::ranges::count(folders, folder) != 0 || !suits_nvrtc(folder)) continue;
    // From CUDA 13 on, CCCL has a folder of its own.
    folders.insert(folders.end(), {folder, folder + "/cccl"});
  }
  return folders;
}

}  // namespace

CudaHeaders find_cuda_headers() {
  const std::vector<std::string> folders = include_folders();
  CudaHeaders headers;
  // `file` has the version of the headers that it lies among.
  const auto add_folder_with = [&](const std::string& file) {
    const auto found = std::ranges::find_if(folders, [&](const std::string& folder) {
      return access((folder + file).c_str(), R_OK) == 0;
    });
    if (found == folders.end()) return false;
    headers.folders.push_back(*found);
    headers.versions += digest(contents_of(*found + file));
    return true;
  };
  add_folder_with("/cuda_runtime_api.h");
  headers.has_cccl = add_folder_with("/cub/version.cuh") &&
                     access((headers.folders.back() + "/cuda/std/cstdint").c_str(), R_OK) == 0;
  return headers;
}

std::string cure_for_missing_cuda_header() {
  const std::string major = number_text(nvrtc().major);
  const std::string version = major + "." + number_text(nvrtc().minor);
  const std::string ending = nvrtc().major == 12 ? "-cu12" : "";
  return "; it is not among the headers of CUDA " + major + " that were found for " +
         nvrtc().name() + ": install a CUDA " + major +
         " toolkit and name it in CUDA_HOME, or put pip's nvidia-cuda-runtime" + ending +
         " and nvidia-cuda-cccl" + ending + " " + version + " beside pip's NVRTC";
}

}  // namespace headrace::detail
