using HarakaMQ.Engine.Model.Records;
using HarakaMQ.Engine.Model.State;

namespace HarakaMQ.Tests.Engine;

public sealed class DeliveryTableTests
{
    [Theory]
    [InlineData(1)]
    [InlineData(2)]
    [InlineData(3)]
    public void Settling_in_any_order_leaves_exactly_the_other_messages(int seed)
    {
        var random = new Random(seed);
        var budget = new DeliveryBudget(0);
        var table = new DeliveryTable(budget);
        var holder = new Consumer(new ClientRecord("c"), 1, null);
        for (int offset = 0; offset < 3000; offset += 100)
            table.Add(new Delivery(offset, new MessageSpan(default, 0, offset, 100, 1000), 1, holder, offset));
        int[] order = [.. Enumerable.Range(0, 3000)];
        random.Shuffle(order);
        SortedSet<long> held = [.. order.Select(offset => (long)offset)], returned = [];

        foreach (int offset in order)
        {
            table.Split(offset);
            table.Split(offset + 1);
            Assert.True(table.TryFind(offset, out Delivery one));
            Assert.Equal((offset, 1, offset), (one.Offset, one.Span.Count, one.Span.Skip));
            held.Remove(offset);
            if (random.Next(20) == 0 && returned.Add(offset))
                table.Replace(one with { Holder = null });
            else
                table.Remove(one);

            Assert.Equal((held.Count, returned.Count, held.Count), (table.Held, table.Returned, holder.HeldMessages));
            Assert.Equal(returned.Min, returned.Count == 0 ? 0 : table.FirstReturned().Offset);
            Assert.Equal(held.Min, table.TryFind(holder.HeldFrom, holder, out Delivery first) ? first.Offset : 0);
        }

        Assert.Equal(returned, table.Unsettled.Select(delivery => delivery.Offset));
        Assert.Equal((returned.Count, 0), (budget.Used, holder.HeldEntries));
    }
}
