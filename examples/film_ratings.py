"""Will Alice like a film? Ask those who agree with her, and those who always disagree.

The table is from lectures by Kurt Driessens and Marcel Gehrke.
"""

import nearkin as nk

USERS = ["Alice", "Bob", "Carol", "Dave"]
TABLE = {
    "Love at last": [5, 5, 0, 0],
    "Romance forever": [5, None, None, 0],
    "Cute puppies of love": [None, 4, 0, None],
    "Nonstop car chases": [0, 0, 5, 4],
    "Swords vs. karate": [0, 0, 5, None],
}
cells = {(user, film): rating for film, row in TABLE.items() for user, rating in zip(USERS, row)}
known = {pair: rating for pair, rating in cells.items() if rating is not None}
model = nk.NeighborRecommender().fit(list(known), list(known.values()))

gaps = [pair for pair in cells if pair not in known]
for (user, film), rating in zip(gaps, model.predict(gaps)):
    print(f"{user} would give {film} {rating:.2f}")

why = model.explain([("Alice", "Cute puppies of love")])
print(f"\nAlice's mean is {why.base:.2f}, and")
for neighbour, part in why.parts.items():
    print(f"  {neighbour} adds {part:+.2f}, with a weight of {why.details[neighbour]['weight']:+.2f}")
