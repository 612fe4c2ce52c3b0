// Works out the gain with which a linear system's state follows its limited outputs.
