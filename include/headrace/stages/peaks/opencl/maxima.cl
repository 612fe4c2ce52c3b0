// Local maxima, and the conditions before prominence: see ../maxima.hpp and ../distance.hpp.

// Sample indices in rising order, in scratch memory.
typedef struct {
  global const uint* items;
  uint size;
} List;

// The maximum whose top begins at `start`, if it meets the conditions. Otherwise 0.
uint maximum_from(const Parameters* parameters, const Pyramid* pyramid, uint start) {
  const Signal* signal = &pyramid->signal;
  const double top = value_at(signal, start);
  if (!admits(parameters->height, top) || !(value_at(signal, start - 1) < top)) return 0;
  uint end = start + 1;
  if (value_at(signal, end) == top) {
    end = seek(pyramid, true, end, signal->size, differs, top, 0).boundary;
  }
  if (end == signal->size || !(value_at(signal, end) < top)) return 0;
  const uint index = (start + end - 1) / 2;
  const bool admitted = admits(parameters->plateau_size, end - start) &&
                        admits(parameters->threshold, top - value_at(signal, index - 1)) &&
                        admits(parameters->threshold, top - value_at(signal, index + 1));
  return admitted ? index : 0;
}

// Counts the maxima in this member's share, and writes them to any `list`.
uint visit_maxima(const Parameters* parameters, const Pyramid* pyramid, global uint* list) {
  const Stretch share = share_of(pyramid->signal.size);
  uint count = 0;
  for (uint i = max(share.first, 1U); i < share.limit && i + 1 < pyramid->signal.size; ++i) {
    const uint chunk = i / fan_out;
    if (chunk < entries_of(pyramid, 1) && pyramid->extents[chunk].high < parameters->height.min) {
      i |= fan_out - 1;
      continue;
    }
    const uint index = maximum_from(parameters, pyramid, i);
    if (index == 0) continue;
    if (list != 0) list[count] = index;
    ++count;
  }
  return count;
}

List find_maxima(Call* call, const Pyramid* pyramid) {
  uint total;
  const uint mine = visit_maxima(&call->parameters, pyramid, 0);
  const uint at = team_scan(call, mine, &total);
  global uint* items = take(call, total * sizeof(uint));
  if (mine != 0) visit_maxima(&call->parameters, pyramid, items + at);
  team_sync();
  const List list = {items, total};
  return list;
}

// The place of the first item from `first` that is `least` or more, or `limit`.
uint first_from(List list, uint first, uint limit, uint least) {
  while (first < limit) {
    const uint middle = first + (limit - first) / 2;
    if (list.items[middle] >= least) {
      limit = middle;
    } else {
      first = middle + 1;
    }
  }
  return first;
}

// The place of the nearest item that is `spacing` or more after this one, or the list's size.
uint beyond(List list, uint place, uint spacing) {
  return first_from(list, place + 1, min(list.size, place + 1 + spacing / 2),
                    list.items[place] + spacing);
}

// The same toward the start, where the place before the first is 0xffffffff.
uint short_of(List list, uint place, uint spacing) {
  const uint index = list.items[place];
  return first_from(list, place - min(place, spacing / 2), place, index - min(index, spacing - 1)) -
         1;
}

typedef struct {
  uint spacing;
  global uchar* chosen;
  global uint* picked;
  global uint* next;
  global uint* spaced;
} Thinning;

// Of the chosen maxima, keeps the first, and each first one out of reach of the last kept.
List space_out(Call* call, Thinning thinning, List maxima, bool forward) {
  team_sync();
  const Stretch share = share_of(maxima.size);
  uint mine = 0;
  for (uint m = share.first; m < share.limit; ++m) mine += thinning.chosen[m];
  List picked = {thinning.picked, 0};
  uint at = team_scan(call, mine, &picked.size);
  for (uint m = share.first; m < share.limit; ++m) {
    if (thinning.chosen[m] != 0) thinning.picked[at++] = maxima.items[m];
  }
  team_sync();
  for (uint p = team_rank(); p < picked.size; p += team_size()) {
    thinning.next[p] =
        forward ? beyond(picked, p, thinning.spacing) : short_of(picked, p, thinning.spacing);
  }
  team_sync();
  uint kept = 0;
  if (team_rank() == 0) {
    for (uint p = forward ? 0 : picked.size - 1; p < picked.size; p = thinning.next[p], ++kept) {
      thinning.spaced[forward ? kept : picked.size - 1 - kept] = picked.items[p];
    }
  }
  List spaced = {thinning.spaced, 0};
  team_scan(call, kept, &spaced.size);
  if (!forward) spaced.items += picked.size - spaced.size;
  return spaced;
}

List thin_out(Call* call, const Signal* signal, List maxima, uint spacing) {
  const uint count = maxima.size;
  const ulong list_bytes = count * sizeof(uint);
  Thinning thinning;
  thinning.spacing = spacing;
  thinning.chosen = take(call, count);
  thinning.picked = take(call, list_bytes);
  thinning.next = take(call, list_bytes);
  thinning.spaced = take(call, list_bytes);
  global double* heights = take(call, count * sizeof(double));
  for (uint m = team_rank(); m < count; m += team_size()) {
    heights[m] = value_at(signal, maxima.items[m]);
  }
  team_sync();
  const Signal of_heights = {0, heights, count, 1, 0};
  const Pyramid pyramid = pyramid_of(call, of_heights);

  for (uint m = team_rank(); m < count; m += team_size()) {
    const uint limit = beyond(maxima, m, spacing);
    thinning.chosen[m] =
        seek(&pyramid, true, m + 1, limit, higher, heights[m], 0).boundary == limit;
  }
  const List anchors = space_out(call, thinning, maxima, true);

  for (uint m = team_rank(); m < count; m += team_size()) {
    const uint before = first_from(anchors, 0, anchors.size, maxima.items[m]);
    const uint gap =
        first_from(maxima, 0, m + 1, before == 0 ? 0 : anchors.items[before - 1] + spacing);
    thinning.chosen[m] =
        gap <= m && seek(&pyramid, false, m, gap, as_high, heights[m], 0).boundary == gap;
  }
  return space_out(call, thinning, maxima, false);
}
