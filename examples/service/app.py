from flask import Flask, request

import nearkin as nk

app, model = Flask(__name__), nk.load("model.nk")


@app.post("/predict")
def predict():
    try:
        return {"prediction": model.predict(request.json).tolist()}
    except ValueError as error:
        return {"error": str(error)}, 400
