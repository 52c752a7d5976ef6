// Complex numbers for Fourier transforms, one at a time or as a vector of two.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <numbers>
#include <vector>

namespace gw {

// Every CPU that we run on has such a vector.
using DoublePair = double __attribute__((vector_size(16)));

template <typename Lanes = double>
struct Complex {
  Lanes real;
  Lanes imaginary;

  Complex operator+(const Complex& other) const {
    return {real + other.real, imaginary + other.imaginary};
  }
  Complex operator-(const Complex& other) const {
    return {real - other.real, imaginary - other.imaginary};
  }
  Complex operator*(double factor) const { return {real * factor, imaginary * factor}; }
  template <typename Other>
  Complex operator*(const Complex<Other>& other) const {
    return {real * other.real - imaginary * other.imaginary,
            real * other.imaginary + imaginary * other.real};
  }
  Complex conjugate() const { return {real, -imaginary}; }
  Complex times_minus_i() const { return {imaginary, -real}; }
};

// An array whose real and imaginary parts lie apart, so that its arithmetic needs no shuffles.
template <typename Part = double>
struct ComplexArray {
  Part* real;
  Part* imaginary;

  template <typename Lanes = double>
  Complex<Lanes> at(int64_t index) const {
    Complex<Lanes> value;
    std::memcpy(&value.real, real + index, sizeof(Lanes));
    std::memcpy(&value.imaginary, imaginary + index, sizeof(Lanes));
    return value;
  }
  template <typename Lanes = double>
  void set(int64_t index, const Complex<Lanes>& value) const {
    std::memcpy(real + index, &value.real, sizeof(Lanes));
    std::memcpy(imaginary + index, &value.imaginary, sizeof(Lanes));
  }
  ComplexArray swapped() const { return {imaginary, real}; }
};

// Owns such an array.
class ComplexTable {
 public:
  explicit ComplexTable(int64_t length = 0) : parts_(2 * length) {}

  ComplexArray<> array() { return {parts_.data(), parts_.data() + parts_.size() / 2}; }
  ComplexArray<const double> array() const {
    return {parts_.data(), parts_.data() + parts_.size() / 2};
  }

 private:
  std::vector<double> parts_;
};

// exp(-2 pi i step / steps) for each step of a turn. Each is the product of a coarse turn and a
// fine one, so a new length costs few sines.
class UnitRoots {
 public:
  explicit UnitRoots(int64_t steps) {
    while ((steps >> fine_bits_ >> fine_bits_) > 0) ++fine_bits_;
    const auto root = [steps](int64_t step) {
      const auto nearest = static_cast<double>(2 * step > steps ? step - steps : step);
      const double angle = -2 * std::numbers::pi * nearest / static_cast<double>(steps);
      return Complex<>{std::cos(angle), std::sin(angle)};
    };
    const int64_t fine_steps = int64_t{1} << fine_bits_;
    for (int64_t step = 0; step < fine_steps; ++step) fine_.push_back(root(step));
    for (int64_t step = 0; step < steps; step += fine_steps) coarse_.push_back(root(step));
  }

  Complex<> operator[](int64_t step) const {
    return coarse_[step >> fine_bits_] * fine_[step & (std::ssize(fine_) - 1)];
  }

 private:
  int fine_bits_ = 0;
  std::vector<Complex<>> fine_;
  std::vector<Complex<>> coarse_;
};

}  // namespace gw
