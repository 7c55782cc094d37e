// Each primitive from its definition, an element at a time.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/programs.h"

namespace minnow::test {
namespace {

using Place = Shape;

// Calls body(place) for each element in order.
template <class Body>
void for_places(const Shape& shape, const Body& body) {
  Place place(shape.size());
  for (Index left = count_of(shape); left > 0; --left) {
    body(place);
    for (Index axis = length(shape); axis-- > 0 && ++place[axis] == shape[axis];) place[axis] = 0;
  }
}

// Broadcasts: the last axes are matched, and one of length 1 serves any place.
Index offset_of_place(const Shape& shape, const Place& place) {
  Index offset = 0;
  for (Index axis = 0; axis < length(shape); ++axis) {
    offset = offset * shape[axis] + place[length(place) - length(shape) + axis] % shape[axis];
  }
  return offset;
}

double at(const Array& x, const Place& place) { return x.values[offset_of_place(x.shape, place)]; }

template <class Element>
Array array_of(const Shape& shape, const Element& element) {
  Array y{shape, {}};
  for_places(shape, [&](const Place& place) { y.values.push_back(element(place)); });
  return y;
}

Shape widest(const std::vector<Shape>& shapes) {
  Shape all;
  for (const Shape& shape : shapes) {
    all.insert(all.begin(), std::max<Index>(length(shape) - length(all), 0), 1);
    for (Index i = 1; i <= length(shape); ++i)
      all.end()[-i] = std::max(all.end()[-i], shape.end()[-i]);
  }
  return all;
}

Shape with(Shape shape, Index axis, Index value) {
  shape[axis] = value;
  return shape;
}

Array reduced(const std::string& name, const Array& x, const Shape& axes, bool keeps_axes) {
  Shape kept = x.shape;
  Shape dropped;
  for (Index axis = 0; axis < length(kept); ++axis) {
    if (std::count(axes.begin(), axes.end(), axis) == 0) dropped.push_back(kept[axis]);
  }
  for (const Index axis : axes) kept[axis] = 1;
  std::vector<Reals> groups(count_of(kept));
  for_places(x.shape,
             [&](const Place& p) { groups[offset_of_place(kept, p)].push_back(at(x, p)); });
  Array y{keeps_axes ? kept : dropped, {}};
  for (const Reals& terms : groups) {
    const auto begin = terms.begin();
    const auto end = terms.end();
    y.values.push_back(name == "sum"       ? std::accumulate(begin, end, 0.0)
                       : name == "product" ? std::accumulate(begin, end, 1.0, std::multiplies<>())
                       : name == "max"     ? *std::max_element(begin, end)
                       : name == "argmax"  ? std::max_element(begin, end) - begin
                                           : std::sqrt(std::inner_product(begin, end, begin, 0.0)));
  }
  return y;
}

// Where in the table the pick at `place` comes from.
Place source_of_pick(Place place, const Array& indices, Index axis, bool batched) {
  const auto first = place.begin() + (batched ? 0 : axis);
  const auto end = first + length(indices.shape);
  const auto row = static_cast<Index>(at(indices, {first, end}));
  place.insert(place.erase(place.begin() + axis, end), row);
  return place;
}

Array indexed(const Config& settings, const Array& x, const Array& indices, Index size) {
  const Index axis = settings.integer("axis");
  const bool batched = settings.flag("batched");
  const Shape picked(indices.shape.begin() + (batched ? axis : 0), indices.shape.end());
  Shape shape = x.shape;
  if (size == 0) {
    shape.insert(shape.erase(shape.begin() + axis), picked.begin(), picked.end());
    return array_of(
        shape, [&](const Place& p) { return at(x, source_of_pick(p, indices, axis, batched)); });
  }
  shape.insert(shape.erase(shape.begin() + axis, shape.begin() + axis + length(picked)), size);
  Array table{shape, Reals(count_of(shape))};
  for_places(x.shape, [&](const Place& p) {
    table.values[offset_of_place(shape, source_of_pick(p, indices, axis, batched))] += at(x, p);
  });
  return table;
}

Array multiplied(const Array& a, const Array& b) {
  Shape shape =
      widest({with(a.shape, length(a.shape) - 1, 1), with(b.shape, length(b.shape) - 2, 1)});
  const Index last = length(shape) - 1;
  return array_of(shape, [&](const Place& p) {
    double sum = 0;
    for (Index k = 0; k < a.shape.back(); ++k)
      sum += at(a, with(p, last, k)) * at(b, with(p, last - 1, k));
    return sum;
  });
}

Array joined(const Arrays& parts, Index axis) {
  Index size = 0;
  for (const Array& part : parts) size += part.shape[axis];
  return array_of(with(parts[0].shape, axis, size), [&](Place p) {
    auto part = parts.begin();
    for (; p[axis] >= part->shape[axis]; ++part) p[axis] -= part->shape[axis];
    return at(*part, p);
  });
}

Array moved(const std::string& name, const Config& settings, const Array& x, const Shape& sizes) {
  if (name == "reshape") return {sizes, x.values};
  if (name == "broadcast_to") return array_of(sizes, [&](const Place& p) { return at(x, p); });
  if (name == "transpose") {
    const Shape order = settings.integers("order");
    Shape shape;
    for (const Index axis : order) shape.push_back(x.shape[axis]);
    return array_of(shape, [&](const Place& p) {
      Place source(p.size());
      for (Index i = 0; i < length(order); ++i) source[order[i]] = p[i];
      return at(x, source);
    });
  }
  const Index axis = settings.integer("axis");
  const auto outer = [&](const Place& p) { return with(p, axis, sizes[0] + p[axis] * sizes[2]); };
  const Shape shape = with(x.shape, axis, sizes[1]);
  if (name == "slice") return array_of(shape, [&](const Place& p) { return at(x, outer(p)); });
  Array padded{shape, Reals(count_of(shape))};
  for_places(x.shape,
             [&](const Place& p) { padded.values[offset_of_place(shape, outer(p))] = at(x, p); });
  return padded;
}

// Runs the instructions after `first`, up to `last`.
void run_on(const ProgramBuilder& program, Arrays& values, Index first, Index last) {
  for (Index number = first + 1; number <= last; ++number) {
    const Config& instruction = program.instructions[number];
    const std::string& name = instruction.text("op");
    const Shape sources = instruction.integers("inputs");
    if (name == "input" || name == "weight") continue;
    if (name != "gradient") {
      Arrays inputs;
      for (const Index source : sources) inputs.push_back(values[source]);
      values[number] = reference_value(instruction, inputs);
      continue;
    }
    constexpr double kStep = 1e-4;
    values[number] = values[sources[1]];
    for (Index i = 0; i < length(values[number].values); ++i) {
      const auto total = [&](double shift) {
        Arrays shifted = values;
        shifted[sources[1]].values[i] += shift;
        run_on(program, shifted, sources[1], sources[0]);
        const Reals& y = shifted[sources[0]].values;
        return std::accumulate(y.begin(), y.end(), 0.0);
      };
      values[number].values[i] = (total(kStep) - total(-kStep)) / (2 * kStep);
    }
  }
}

}  // namespace

Config ProgramBuilder::program(const std::vector<Index>& outputs,
                               const std::vector<Index>& masks) const {
  Config list;
  for (const Config& instruction : instructions) list.add("", instruction);
  return {{"instructions", list},
          {"outputs", Reals(outputs.begin(), outputs.end())},
          {"masks", Reals(masks.begin(), masks.end())}};
}

Settings ProgramBuilder::settings(const std::vector<Index>& outputs,
                                  const std::vector<Index>& masks) const {
  Settings all{{"program", program(outputs, masks)}};
  Config list;
  for (const Shape& shape : weight_shapes) {
    const std::string name = "w" + std::to_string(all.size());
    list.add("", Config{{"name", name}, {"shape", Reals(shape.begin(), shape.end())}});
    all.emplace_back(name + "_initializer", Config{});
  }
  all.emplace_back("weights", list);
  return all;
}

Array reference_value(const Config& instruction, const Arrays& inputs) {
  const std::string& name = instruction.text("op");
  if (name == "constant") {
    return {instruction.has("shape") ? instruction.integers("shape") : Shape{},
            instruction.numbers("values")};
  }
  for (const FunctionInfo& info : kFunctions) {
    if (name != info.name) continue;
    std::vector<Shape> shapes;
    for (const Array& x : inputs) shapes.push_back(x.shape);
    return array_of(widest(shapes), [&](const Place& p) {
      const auto x = [&](int i) { return i < info.arity ? at(inputs[i], p) : 0; };
      return exact_value(info.function, x(0), x(1), x(2));
    });
  }
  const Array& x = inputs[0];
  if (std::count(std::begin(kReductionNames), std::end(kReductionNames), name) > 0) {
    Shape axes(x.shape.size());
    std::iota(axes.begin(), axes.end(), 0);
    if (instruction.has("axes")) axes = instruction.integers("axes");
    return reduced(name, x, axes, instruction.flag("keepdims"));
  }
  if (name == "matmul") return multiplied(x, inputs[1]);
  if (name == "concatenate") return joined(inputs, instruction.integer("axis"));
  if (name == "gather") return indexed(instruction, x, inputs[1], 0);
  if (name == "scatter_add") return indexed(instruction, x, inputs[1], inputs[2].values[0]);
  if (name == "softmax") {
    const Array grown = array_of(x.shape, [&](const Place& p) { return std::exp(at(x, p)); });
    const Array sums = reduced("sum", grown, {length(x.shape) - 1}, true);
    return array_of(x.shape, [&](const Place& p) { return at(grown, p) / at(sums, p); });
  }
  Shape sizes;
  for (Index i = 1; i < length(inputs); ++i) sizes.push_back(inputs[i].values[0]);
  return moved(name, instruction, x, sizes);
}

Arrays reference_run(const ProgramBuilder& program, const Arrays& inputs, const Arrays& weights) {
  Arrays values;
  for (const Config& instruction : program.instructions) {
    const std::string& name = instruction.text("op");
    const bool is_given = name == "input" || name == "weight";
    values.push_back(is_given ? (name == "input" ? inputs : weights)[instruction.integer("index")]
                              : Array{});
  }
  run_on(program, values, -1, length(values) - 1);
  return values;
}

}  // namespace minnow::test
