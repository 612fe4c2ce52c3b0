// ONNX's products of matrices.
#include <algorithm>

#include "base/text.hpp"
#include "model/onnx/operator.hpp"

namespace headrace::detail::model {
namespace {

Tensor gemm(const NodeCall& call) {
  const auto matrix = [&](u32 index, const char* transposed) {
    const Tensor& x = call.input(index);
    return call.integer(transposed, 0) != 0 && x.rank() > 1
               ? move_axis(x, x.rank() - 2, x.rank() - 1)
               : x;
  };
  const auto scaled = [&](const Tensor& x, const char* factor) {
    return call.real(factor, 1) == 1 ? x : x * call.real(factor);
  };
  Tensor product = scaled(matrix_product(matrix(0, "transA"), matrix(1, "transB")), "alpha");
  return call.has_input(2) && call.real("beta", 1) != 0
             ? product + broadcast_to(scaled(call.input(2), "beta"), product.shape)
             : product;
}

// A letter for each axis. Those of an ellipsis get numbers, which count from its end.
std::string letters_of(std::string_view term, u64 ellipsis_axes) {
  std::string letters(term);
  const u64 dots = letters.find("...");
  if (dots == std::string::npos) return letters;
  letters.erase(dots, 3);
  for (u64 i = 1; i <= ellipsis_axes; ++i) letters.insert(dots, 1, char(32 - i));
  return letters;
}

// With an axis for each of `all`. Axes that have one letter become their diagonal.
Tensor aligned(const Tensor& tensor, const std::string& letters, const std::string& all) {
  require(letters.size() == tensor.rank(),
          "has an equation that does not suit " + shape_text(tensor.shape));
  Tensor result = tensor;
  result.shape.assign(all.size(), 1);
  result.strides.assign(all.size(), 0);
  for (u32 axis = 0; axis < tensor.rank(); ++axis) {
    const u64 place = all.find(letters[axis]);
    require(letters.find(letters[axis]) == axis || result.shape[place] == tensor.shape[axis],
            "has a diagonal of unlike axes");
    result.shape[place] = tensor.shape[axis];
    result.strides[place] += tensor.strides[axis];
  }
  return result;
}

Tensor einsum(const NodeCall& call) {
  std::string equation = call.text("equation");
  std::erase(equation, ' ');
  const u64 arrow = equation.find("->");
  const std::string left = equation.substr(0, arrow);
  require(equation.size() <= 1024, "has too long an equation");
  std::vector<std::string> terms{""};
  for (const char letter : left) letter == ',' ? terms.emplace_back() : terms.back() += letter;
  require(terms.size() == call.inputs.size(), "needs an input for each term of its equation");
  u64 ellipsis_axes = 0;
  std::string used;
  for (u32 i = 0; i < terms.size(); ++i) {
    const u64 named = letters_of(terms[i], 0).size();
    const u64 own = std::max<u64>(call.input(i).rank(), named) - named;
    ellipsis_axes = std::max(ellipsis_axes, own);
    used += terms[i] = letters_of(terms[i], own);
  }
  std::ranges::sort(used);
  std::string all =
      arrow != std::string::npos ? letters_of(equation.substr(arrow + 2), ellipsis_axes) : "";
  for (const char letter : all) {
    require(std::ranges::count(all, letter) == 1 && used.find(letter) != std::string::npos,
            "has an equation whose result repeats an axis, or has a new one");
  }
  const auto add = [&](char letter) {
    all += all.find(letter) == std::string::npos ? std::string(1, letter) : "";
  };
  for (const char letter : used) {
    if (arrow == std::string::npos && (letter < ' ' || std::ranges::count(used, letter) == 1))
      add(letter);
  }
  const u64 kept = all.size();
  std::ranges::for_each(used, add);

  Tensor product = aligned(call.input(0), terms[0], all);
  const auto summed = u32(all.size() - kept);
  for (u32 i = 1; i < terms.size(); ++i)
    product = call.build.dot(product, aligned(call.input(i), terms[i], all),
                             i + 1 == terms.size() ? summed : 0);
  return terms.size() == 1 ? call.build.reduce(Op::add, product, summed) : product;
}

}  // namespace

Tensor matrix_product(Tensor a, Tensor b) {
  require(a.rank() != 0 && b.rank() != 0 && a.shape.back() == b.shape[std::max(b.rank(), 2U) - 2],
          "cannot multiply " + shape_text(a.shape) + " by " + shape_text(b.shape));
  if (b.rank() > 1) b = move_axis(b, b.rank() - 2, b.rank() - 1);
  if (a.rank() > 1 && b.rank() > 1) {
    a = unsqueeze(a, a.rank() - 1);
    b = unsqueeze(b, b.rank() - 2);
  }
  return a.builder->dot(a, b, 1);
}

void add_matrices(Operators& operators) {
  operators["Gemm"] = single(gemm);
  operators["MatMul"] =
      single([](const NodeCall& call) { return matrix_product(call.input(0), call.input(1)); });
  operators["Einsum"] = single(einsum);
}

}  // namespace headrace::detail::model
