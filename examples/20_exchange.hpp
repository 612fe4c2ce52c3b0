// Dependent steps that span blocks: undoes a blur A by Jacobi iteration on the record b.
// From x = 0, each step is x <- x + (b - A x) / diag(A), where A[i][j] = blur ^ |i - j|.
struct Deblur {
  float blur = 0.25f;
  u32 steps = 12;
  Array<float> matrix;

  void parameters(auto& declare) {
    // Below 1/3, A is diagonally dominant, so the steps converge.
    declare(blur, {.name = "blur",
                   .help = "How much of a sample reaches its neighbour",
                   .min = 0,
                   .max = 0.33});
    declare(steps, {.name = "steps", .help = "How many steps to make", .min = 1});
  }

  template <class Derive>
  void derive(Derive& derive, Shape input) {
    const u32 n = input.size();
    float* a = derive(matrix, n * n, Along::blocks, n);
    for (u32 i = 0; i < n; ++i)
      for (u32 j = 0; j < n; ++j) a[i * n + j] = pow(blur, i > j ? i - j : j - i);
  }

  u64 exchange_bytes(u32 size) const { return Exchange::bytes<float>(size); }

  template <class Team>
  void run(Team team, In<float> b, Out<float> out, Exchange exchange) const {
    const u32 n = b.size();
    const auto warp = team.warp();

    // Each block has its own `out`, which serves as the first x.
    for (auto i : team.indices(n)) out[i] = 0;
    team.sync();
    const float* x = out.data();

    for (u32 step = 0; step < steps; ++step) {
      // A block works out its own rows of the next x, and a warp shares each row.
      const Exchanged<float> next = exchange.begin<float>(n);
      for (auto own : team.warp_indices(next.count)) {
        const u32 i = next.first + own;
        float part = 0;
        for (auto j : warp.indices(n)) part += matrix[i * n + j] * x[j];
        const float blurred = warp.sum(part);
        if (warp.rank() == 0) next[i] = x[i] + (b[i] - blurred) / matrix[i * n + i];
      }
      x = exchange.finish(team, next);
    }
    for (auto i : team.indices(n)) out[i] = x[i];
  }
};
