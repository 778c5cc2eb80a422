"""What is a family car? A version space keeps every rectangle that fits. The cars are invented."""

import polars as pl

import nearkin as nk

cars = pl.DataFrame({"price": [14, 20, 16, 8, 30, 17, 18], "power": [100, 120, 140, 110, 130, 60, 220]})
space = nk.VersionSpace(positive="family").fit(cars, ["family"] * 3 + ["other"] * 4)
print(space)

offers = pl.DataFrame({"price": [15, 27, 40], "power": [120, 120, 120]})
for price, verdict in zip(offers["price"], space.accepted_by(offers)):
    print(f"at a price of {price}, {verdict} of the rectangles say family car")

print("\nOnly the doubtful car is worth asking about. Told that it is a family car:")
print(space.partial_fit(offers[1], ["family"]))
