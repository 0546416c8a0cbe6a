// How many of the sorted numbers are no larger than `limit`.
int count_up_to(__global const int *sorted, int count, const int limit)
{
    int first = 0;
    while (first < count) {
        const int middle = first + (count - first) / 2;
        if (sorted[middle] > limit)
            count = middle;
        else
            first = middle + 1;
    }
    return first;
}
