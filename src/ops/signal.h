// Fourier transforms, windows and filter banks. They are computed in f64, since a spectrum's small
// terms are differences of large ones.
#pragma once

#include <vector>

#include "graph/graph.h"

namespace gw::ops {

// The last axis of a signal is 1 for real numbers or 2 for complex ones. The transformed axis is
// first cut or padded to `length`, and multiplied by the window if there is one. The terms are
// complex numbers.
Value fourier(Value x, int axis, const Size& length, Fourier kind, Value window = {});
// The real signal of `length` whose spectrum starts with x.
Value inverse_real_fourier(Value x, int axis, const Size& length);
// Replaces an axis by two: the frames, which start `step` apart, and their elements.
Value frames(Value x, int axis, const Size& length, const Size& step);

// The sum over k of coefficients[k] * cos(2 pi k i / period), for each i.
Value cosine_window(Graph& graph, const Size& length, const Size& period,
                    const std::vector<double>& coefficients);
// [dft_length / 2 + 1, bands]: triangles that are evenly spaced in mels. The values are scalars.
Value mel_weights(const Size& bands, const Size& dft_length, Value sample_rate, Value lowest_hertz,
                  Value highest_hertz);

}  // namespace gw::ops
