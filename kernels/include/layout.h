// Where an element lies in a tensor of any layout.

#ifndef CLFARM_LAYOUT_H
#define CLFARM_LAYOUT_H

// From an element's row-major index to its place in the buffer. planning/index_map.py describes the table.
int place_of(__global const int *map, int index)
{
    int place = map[0], within = 0;
    for (__global const int *digit = map + 2; digit < map + 2 + 3 * map[1]; digit += 3) {
        if (digit[0]) {
            within = index % digit[0];
            index /= digit[0];
        }
        place += within % digit[1] * digit[2];
        within /= digit[1];
    }
    return place;
}

#endif
