using HarakaMQ.Broker.Management;

namespace HarakaMQ.Tests.Monitoring;

public sealed class RankingTests
{
    [Theory]
    [InlineData(0, 50, false)]
    [InlineData(4000, 200, true)]
    [InlineData(8990, 200, false)]
    [InlineData(20_000, 10, false)]
    [InlineData(0, 0, true)]
    public void A_page_of_a_fleet_is_the_one_that_a_full_sort_gives(int offset, int limit, bool reverse)
    {
        int[] fleet = [.. Enumerable.Range(0, 10_000).Select(index => index * 7919 % 10_000)];
        using var ranking = new Ranking<int>(device => $"{device:D5}");
        Array.ForEach(fleet, device => ranking.Add(device, device % 37));

        ranking.Keep(device => device % 10 != 0);

        IEnumerable<int> sorted = fleet.Where(device => device % 10 != 0).OrderByDescending(device => device % 37).ThenBy(device => device);
        Assert.Equal(
            (reverse ? sorted.Reverse() : sorted).Skip(offset).Take(limit), ranking.Select(new PageQuery("", "", reverse, offset, limit)));
    }

    [Theory]
    [InlineData(false, "anna Bert truck-09 truck-9 truck-10 truck-10a empty")]
    [InlineData(true, "truck-10a truck-10 truck-9 truck-09 Bert anna empty")]
    public void Names_sort_as_people_read_them_and_empty_values_come_last_either_way(bool reverse, string expected)
    {
        using var ranking = new Ranking<string>(name => name);
        foreach (string name in expected.Split(' ').Order(StringComparer.Ordinal))
            ranking.Add(name, name == "empty" ? double.NaN : 0);

        Assert.Equal(expected, string.Join(' ', ranking.Select(new PageQuery("", "", reverse, 0, 10))));
    }
}
